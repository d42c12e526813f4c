package e2e

import (
	"crypto/md5"
	"encoding/base64"
	"fmt"
	"syscall"
	"testing"

	"github.com/hashicorp/go-tfe"
)

func (s *server) pushState(ws *tfe.Workspace, contents string, serial int) {
	s.t.Helper()
	_, err := s.hcp().StateVersions.Create(s.t.Context(), ws.ID, tfe.StateVersionCreateOptions{
		Serial: new(int64(serial)),
		MD5:    new(fmt.Sprintf("%x", md5.Sum([]byte(contents)))),
		State:  new(base64.StdEncoding.EncodeToString([]byte(contents))),
	})
	must(s.t, err)
}

func TestLocalExecutionKeepsStateAndRunsNothing(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		s := newServer(t)
		s.settle(doc("Workspace", "app", "{execution: local}"))
		s.ok("furrow", "var", "set", "app", "v", "stored")
		c := s.cloudDir(engine, "app", `
variable "v" { default = "own" }
resource "terraform_data" "a" {}
output "out" { value = "${var.v} in ${path.cwd}" }`)
		c.applyNow().says("own in " + c.dir)
		c.outputIs("out", "own in "+c.dir)
		s.ok("furrow", "output", "app", "out").says("own in")
		equal(t, "the number of runs", len(s.runs("app")), 0)

		s.run("furrow", "sync", "app").exits(1).says("local execution mode")
		s.run("furrow", "delete", "workspace", "app", "--yes").exits(1).says("local execution mode", "--orphan")
		_, err := s.hcp().ConfigurationVersions.Create(
			t.Context(), s.hcpWorkspace("app").ID, tfe.ConfigurationVersionCreateOptions{},
		)
		refusedWith(t, "an upload", err, "local execution mode")

		s.settle(doc("Workspace", "app", "{engine: {binary: "+engine+"}}"))
		c.do("plan").says(`-> "stored in`)
	})
}

// The CLIs save state at most every 20 s, so all of them wait at once.
func TestLocalExecutionSavesSnapshotsThatOutliveTheCLI(t *testing.T) {
	t.Parallel()
	s := newServer(t, "--workers=0")
	applies := map[stockCLIName]*process{}
	for _, engine := range []string{"tofu", "terraform"} {
		for kind, block := range map[string]string{
			"cloud":  cloud(engine + "-cloud"),
			"remote": s.remoteBackend(`name = "` + engine + `-remote"`),
		} {
			name := engine + "-" + kind
			s.settle(doc("Workspace", name, "{execution: local}"))
			// Their clock starts with the first change.
			slow := "resource \"terraform_data\" \"a\" {\n input = terraform_data.first.id\n" +
				" provisioner \"local-exec\" { command = \"sleep 21\" }\n}"
			c := s.in(name).write(files{
				"backend.tf":  block,
				"first.tf":    `resource "terraform_data" "first" {}`,
				"main.tf":     newTurnstile(t).config(),
				"override.tf": slow,
			})
			c.ok(engine, "init")
			applies[stockCLIName{engine, name}] = c.start(engine, "apply", "-auto-approve")
		}
	}
	for cli, apply := range applies {
		apply.awaitOutput(turnstileWaiting)
		eventually(t, "a snapshot of "+cli.name, func() bool { return s.status(cli.name).State.Resources > 0 })
		must(t, apply.cmd.Process.Signal(syscall.SIGKILL))
		s.in(cli.name).ok(cli.engine, "force-unlock", "-force", "default/"+cli.name)
		s.in(cli.name).ok(cli.engine, "state", "list").says("terraform_data.a")
	}
}

type stockCLIName struct{ engine, name string }
