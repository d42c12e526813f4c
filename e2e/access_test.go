package e2e

import (
	"strings"
	"testing"
)

func TestLevelsThroughTheStockCLIs(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		s := newServer(t)
		s.ok("furrow", "org", "create", "acme").says("organization acme created")
		s.apply(doc("Workspace", "app", `{engine: {binary: `+engine+`}}`), "--org", "acme").exits(0)
		s.ok("furrow", "team", "create", "devs", "--org", "acme")
		token := strings.TrimSpace(s.ok(
			"furrow", "token", "create", "--team", "devs", "--expires", "1d", "--org", "acme",
		).stdout.String())
		grant := func(level string) {
			s.ok("furrow", "grant", "set", "devs", level, "--workspace", "app", "--org", "acme")
		}
		c := stockCLI{s.in("app").write(files{
			"cloud.tf": "terraform {\n cloud {\n organization = \"acme\"\n token = \"" + token +
				"\"\n workspaces { name = \"app\" }\n }\n}\n",
			"main.tf": `resource "terraform_data" "a" {}`,
		}), s, engine, "app"}

		c.try("init").exits(1).says("team:devs has none")
		grant("read")
		c.try("init").exits(1).says("reading it needs plan access")
		grant("plan")
		c.do("init")
		grant("read")
		c.try("plan").exits(1).says("Insufficient rights to generate a plan")
		grant("plan")
		c.do("plan").says("1 to add")
		c.try("apply", "-auto-approve").exits(1).says("Insufficient rights to apply changes")
		grant("write")
		c.applyNow().says("1 added")

		s.ok("furrow", "audit", "--org", "acme", "--actor", "team:devs", "--action", "run").says("run.create", "app")
		s.ok("furrow", "grant", "revoke", "devs", "--workspace", "app", "--org", "acme").says("has lost its write grant")
		c.try("state", "list").exits(1).hides("terraform_data.a")
	})
}
