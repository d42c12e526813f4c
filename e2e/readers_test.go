package e2e

import (
	"strings"
	"testing"

	"furrow/internal/core/access"
)

const stateWithSecrets = `{"version": 4, "terraform_version": "1.5.0", "serial": 1, "lineage": "l",
 "outputs": {"out": {"value": "vpc-1", "type": "string"},
   "password": {"value": "hunter-output", "type": "string", "sensitive": true}},
 "resources": [{"mode": "managed", "type": "terraform_data", "name": "a",
   "provider": "provider[\"terraform.io/builtin/terraform\"]",
   "instances": [{"schema_version": 0, "attributes": {"id": "hunter-attribute"}}]}]}`

// asTeam makes a team with a level on the workspace, and returns the CLI as its token has it.
func (c stockCLI) asTeam(level access.Level) shell {
	c.t.Helper()
	team := "may-" + string(level)
	c.ok("furrow", "team", "create", team)
	c.ok("furrow", "grant", "set", team, string(level), "--workspace", c.name)
	issued := decode[struct{ Token string }](c.ok("furrow", "token", "create", "--team", team, "-o", "json"))
	settings := c.ok("cat", c.getenv("TF_CLI_CONFIG_FILE")).stdout.String()
	c.write(files{team + ".tfrc": strings.ReplaceAll(settings, c.getenv("FURROW_TOKEN"), issued.Token)})
	return c.with("FURROW_TOKEN="+issued.Token, "TF_CLI_CONFIG_FILE="+c.path(team+".tfrc"))
}

func TestStateAndSensitiveOutputsNeedPlanAccess(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		s := newServer(t)
		c := s.cloudDir(engine, "network", "")
		s.pushState(s.hcpWorkspace("network"), stateWithSecrets, 1)
		audited := func(action string) int {
			return len(decode[[]access.Event](s.ok("furrow", "audit", "--action", action, "-o", "json")))
		}

		reader := c.asTeam(access.LevelRead)
		for _, command := range []string{"state pull", "show"} {
			reader.run(engine, strings.Fields(command)...).exits(1).says("needs plan access").hides("hunter")
		}
		reader.run("furrow", "state", "pull", "network").exits(1).says("needs plan access")

		neighbour := c.asTeam(access.LevelOutputs).in("fresh").write(files{"main.tf": cloud("network")})
		// It reads the state to find providers, but has saved the backend's settings by then.
		neighbour.run(engine, "init").exits(1).says("needs plan access")
		neighbour.ok(engine, "output").says(`out = "vpc-1"`, "password (sensitive)").hides("hunter")
		neighbour.run(engine, "output", "-raw", "password").exits(1).hides("hunter")
		neighbour.ok("furrow", "output", "network").says("vpc-1", "password").hides("hunter")
		neighbour.run("furrow", "output", "network", "password").exits(1).says("needs plan access")
		equal(t, "reads on record", audited("state.read")+audited("output.reveal"), 0)

		planner := c.asTeam(access.LevelPlan)
		planner.ok(engine, "state", "pull").says("hunter-attribute")
		equal(t, "reads of state on record", audited("state.read"), 1)
		planner.ok(engine, "output", "-raw", "password").says("hunter-output")
		equal(t, "revealed outputs on record", audited("output.reveal"), 1)

		app := s.cloudDir(engine, "app", readsState(s.hostname(), "network")+
			`output "names" { value = join("+", keys(data.terraform_remote_state.up.outputs)) }`)
		s.ok("furrow", "grant", "set", "may-outputs", "write", "--workspace", "app")
		app.do("plan").says(`"vpc-1"`, `names = "out"`)
	})
}
