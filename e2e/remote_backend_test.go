package e2e

import (
	"fmt"
	"testing"

	"github.com/hashicorp/go-tfe"

	"furrow/internal/core/run"
)

func (s *server) hostname() string { return s.getenv("TF_CLOUD_HOSTNAME") }

// remoteBackend returns the older block, whose workspaces are chosen by name or by prefix.
func (s *server) remoteBackend(workspaces string) string {
	return fmt.Sprintf("terraform {\n  backend \"remote\" {\n    hostname = %q\n    organization = \"default\"\n"+
		"    workspaces { %s }\n  }\n}\n", s.hostname(), workspaces)
}

func (s *server) updateWorkspace(name string, options tfe.WorkspaceUpdateOptions) {
	s.t.Helper()
	_, err := s.hcp().Workspaces.Update(s.t.Context(), "default", name, options)
	must(s.t, err)
}

// lists requires what `workspace list` prints.
func (c stockCLI) lists(want string) {
	c.t.Helper()
	equal(c.t, "the workspaces", flat(c.do("workspace", "list").stdout.String()), want)
}

// answer runs a command, and types each reply at a prompt of its own.
func (c stockCLI) answer(command string, replies ...string) *process {
	c.t.Helper()
	p := c.begin(command)
	for i, reply := range replies {
		poll(func() bool { return p.gone() || countOf(p, "Enter a value:") > i })
		if _, err := fmt.Fprintln(p.stdin, reply); err != nil {
			p.fail("it ended before prompt %d", i+1)
		}
	}
	return p.input("")
}

func TestRemoteBackendByNameGetsTextAndApprovesItself(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		s := newServer(t)
		config := func(input string) string {
			return fmt.Sprintf("resource \"terraform_data\" \"a\" { input = %q }\noutput \"o\" { value = %[1]q }\n"+
				"output \"pw\" {\n value = \"s3same\"\n sensitive = true\n}", input)
		}
		c := stockCLI{
			s.write(files{"backend.tf": s.remoteBackend(`name = "app"`), "main.tf": config("one")}), s, engine, "app",
		}
		c.do("init")
		c.answer("apply", "no").exits(1).says("terraform_data.a will be created", "Apply discarded")
		c.awaitRun(run.Discarded)
		c.answer("apply", "yes").exits(0).says("terraform_data.a: Creating...",
			"Apply complete! Resources: 1 added", `o = "one"`).hides(`"@level"`, "s3same")
		c.outputIs("pw", "s3same")

		// With the workspace's auto-apply, this backend neither asks nor approves.
		s.updateWorkspace("app", tfe.WorkspaceUpdateOptions{AutoApply: new(true)})
		c.configure(config("two"))
		c.try("plan", "-detailed-exitcode").exits(2).says(`"one" -> "two"`).hides(`"@level"`)
		c.do("apply").says("1 changed").hides("Enter a value")

		// It reads no run events, so a warning is in the log.
		c.configure("resource \"terraform_data\" \"b\" {\n provisioner \"local-exec\" { command = \"exit 3\" }\n}")
		c.try("apply").exits(1).says("Error: local-exec provisioner error", "on main.tf line 2").hides(`"@level"`)
		c.do("plan").says("Warning: Run", "did not finish its apply")
	})
}

func TestRemoteBackendByPrefix(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		s := newServer(t)
		s.settle(doc("Workspace", "app-prod", "{}"), doc("Workspace", "my-app-dev", "{}"))
		c := stockCLI{
			s.write(files{"backend.tf": s.remoteBackend(`prefix = "app-"`), "main.tf": `resource "terraform_data" "a" {}`}),
			s, engine, "app-dev",
		}
		c.with("TF_WORKSPACE=prod").ok(engine, "init")
		c.do("workspace", "new", "dev")
		c.lists("* dev prod")
		c.applyNow().says("1 added")
		c.do("workspace", "select", "prod")
		c.try("workspace", "delete", "dev").exits(1).says("not empty")
		c.do("workspace", "delete", "-force", "dev")
		equal(t, "the workspaces", s.workspaceNames(), "app-prod my-app-dev")
	})
}
