package e2e

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"furrow/internal/core/run"
)

func TestATeamThatMayOnlyPlanCancelsItsOwnPlans(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		s := newServer(t, "--workers=0")
		c := s.cloudDir(engine, "app", `resource "terraform_data" "a" {}`)
		s.ok("furrow", "team", "create", "devs")
		s.ok("furrow", "grant", "set", "devs", "plan")
		token := strings.TrimSpace(s.ok("furrow", "token", "create", "--team", "devs").stdout.String())
		team := s.with("FURROW_TOKEN=" + token)
		const why = "No worker of its pool has a free slot"

		c.begin("plan").awaitOutput(why).stop(syscall.SIGKILL)
		team.run("furrow", "cancel", s.runs("app")[0].ID).exits(1).says("write")

		settings, err := os.ReadFile(s.getenv("TF_CLI_CONFIG_FILE"))
		must(t, err)
		s.write(files{"team.tfrc": strings.ReplaceAll(string(settings), s.client.Token, token)})
		c.shell = c.with("TF_CLI_CONFIG_FILE=" + s.path("team.tfrc"))
		c.begin("plan").awaitOutput(why).stop(syscall.SIGKILL)
		own := s.runs("app")[0].ID
		team.ok("furrow", "logs", own).says(why)
		team.ok("furrow", "get", "run", own).says(why)
		team.ok("furrow", "cancel", own)
		c.awaitRun(run.Canceled)
	})
}
