package e2e

import (
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/hashicorp/go-tfe"

	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
)

const moduleWorkspace = "module.site.local"

// moduleDir returns an initialised module, and the flag that runs its tests on the server.
func (s *server) moduleDir(tree files) (stockCLI, string) {
	s.t.Helper()
	c := stockCLI{s.in("site").write(tree), s, "terraform", moduleWorkspace}
	c.do("init")
	s.ok("furrow", "module", "create", "site/local")
	return c, "-cloud-run=" + s.getenv("TF_CLOUD_HOSTNAME") + "/default/site/local"
}

func runBlock(name, condition string) string {
	return "run \"" + name + "\" {\n  assert {\n    condition     = " + condition + "\n    error_message = \"" + name +
		" is not so\"\n  }\n}\n"
}

func TestRemoteTests(t *testing.T) {
	t.Parallel()
	s := newServer(t)
	c, remote := s.moduleDir(files{
		"main.tf": `
variable "token" {}
variable "shared" { default = "unset" }
variable "zones" {
  type    = list(string)
  default = []
}
resource "terraform_data" "a" {
  input = var.token
  provisioner "local-exec" { command = "test $API_KEY = from-the-server" }
}`,
		"tests/good.tftest.hcl": runBlock("good",
			`length(var.token) == 13 && var.shared == "unset" && var.zones[1] == "b" && terraform.workspace == "default"`),
		"tests/bad.tftest.hcl":  runBlock("bad", `terraform_data.a.output == "other"`),
		"more/other.tftest.hcl": runBlock("other", `terraform_data.a.output != ""`),
	})
	s.ok("furrow", "module", "list").says("site/local " + moduleWorkspace)
	s.start("furrow", "var", "set", moduleWorkspace, "token", "--sensitive").input("hunter2-token").exits(0)
	s.ok("furrow", "varset", "create", "production", "--global")
	s.ok("furrow", "varset", "set", "production", "shared", "set")
	s.ok("furrow", "varset", "create", "sandbox", "--workspace", moduleWorkspace)
	s.ok("furrow", "varset", "set", "sandbox", "API_KEY", "from-the-server", "--env")

	c.try("test", remote, `-var=zones=["a","b"]`).exits(1).says(
		"good... pass", "bad is not so", "1 passed, 1 failed",
	).hides("hunter2")
	c.do("test", remote, `-var=zones=["a","b"]`, "-filter=tests/good.tftest.hcl", "-verbose", "-parallelism=2").
		says(`resource "terraform_data" "a"`, "1 passed, 0 failed").hides("hunter2", "bad")
	c.do("test", remote, "-test-directory=more").says("other... pass").hides("good")
	c.try("test", strings.Replace(remote, "site", "absent", 1)).exits(1).says("was not found")
	s.ok("furrow", "logs", moduleWorkspace).says("1 passed, 0 failed")

	must(
		t,
		s.hcp().RegistryModules.DeleteProvider(t.Context(), tfe.NewPrivateRegistryModuleID("default", "site", "local")),
	)
	s.ok("furrow", "module", "list").hides("site/local")
}

func TestRemoteTestsNeverLeaveResourcesUnsaid(t *testing.T) {
	t.Parallel()
	tests := files{"main.tftest.hcl": "run \"one\" {}\n"}
	begin := func(t *testing.T) (stockCLI, turnstile, *process) {
		t.Parallel()
		c, remote := newServer(t).moduleDir(tests)
		gate := newTurnstile(t)
		c.configure(gate.config() + `
resource "terraform_data" "kept" {
  provisioner "local-exec" {
    when    = destroy
    command = "touch ` + gate.dir + `/destroyed; test ! -e ` + gate.dir + `/refuse"
  }
}`)
		p := c.begin("test", remote)
		gate.awaitArrival()
		return c, gate, p
	}
	engineOf := func(gate turnstile) int {
		pid, err := strconv.Atoi(gate.arrivals()[0])
		must(gate.t, err)
		return pid
	}

	t.Run("a cancel cleans up", func(t *testing.T) {
		c, gate, p := begin(t)
		must(t, p.cmd.Process.Signal(syscall.SIGINT))
		// The engine finishes the run block that it is in.
		eventually(t, "the engine's interrupt", func() bool {
			return c.run("furrow", "logs", moduleWorkspace).has("Interrupt received")
		})
		gate.open()
		p.exits(1)
		c.awaitRun(run.Canceled)
		c.server.awaitPhase(moduleWorkspace, workspace.Ready)
		_, err := os.Stat(gate.dir + "/destroyed")
		must(t, err)
	})
	t.Run("a timeout is no pass", func(t *testing.T) {
		t.Parallel()
		s := newServer(t)
		c, remote := s.moduleDir(tests)
		gate := newTurnstile(t)
		c.configure(gate.config())
		s.apply(doc("Workspace", moduleWorkspace, "{timeout: 2s}")).exits(0)
		p := c.begin("test", remote)
		// On a busy machine the time may be up before the test begins.
		poll(func() bool { return p.gone() || p.has("Interrupt received") })
		gate.open()
		p.exits(1).says("time limit of 2s")
	})
	t.Run("a failed clean-up holds", func(t *testing.T) {
		c, gate, p := begin(t)
		must(t, os.WriteFile(gate.dir+"/refuse", nil, 0o644))
		gate.open()
		p.exits(1).says("left 1 resources")
		c.server.run("furrow", "recover", moduleWorkspace).says("terraform_data.kept")
	})
	t.Run("a killed engine holds", func(t *testing.T) {
		c, gate, p := begin(t)
		must(t, syscall.Kill(engineOf(gate), syscall.SIGKILL))
		p.exits(1).says("before it had destroyed what main.tftest.hcl made")
		c.server.awaitPhase(moduleWorkspace, workspace.Held)
		c.try(p.cmd.Args[2:]...).exits(1).says("is held")
		equal(t, "how often the test began", len(gate.arrivals()), 1)
	})
	t.Run("a killed runner is taken over", func(t *testing.T) {
		_, gate, p := begin(t)
		status, err := os.ReadFile("/proc/" + gate.arrivals()[0] + "/status")
		must(t, err)
		_, fields, _ := strings.Cut(string(status), "PPid:")
		parent, err := strconv.Atoi(strings.Fields(fields)[0])
		must(t, err)
		must(t, syscall.Kill(parent, syscall.SIGKILL))
		gate.open()
		p.exits(0).says("1 passed, 0 failed")
		equal(t, "how often the test began", len(gate.arrivals()), 1)
	})
}
