package e2e

import (
	"testing"

	"furrow/internal/core/workspace"
	"furrow/internal/testenv"
)

// TestBothRoutesOnBothDatabases takes the shortest way through the whole product.
func TestBothRoutesOnBothDatabases(t *testing.T) {
	t.Parallel()
	for name, settings := range map[string]func(*testing.T) []string{
		"sqlite":   func(*testing.T) []string { return nil },
		"postgres": func(t *testing.T) []string { return []string{"--database=" + testenv.Postgres(t)} },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newServer(t, settings(t)...)
			s.process.says("furrow apply -f", s.host.path("env"))

			cli := s.in("network").write(files{"main.tf": cloud("network") + `output "id" { value = "vpc-1" }`})
			cli.ok("tofu", "init")
			cli.ok("tofu", "apply", "-auto-approve").says("Apply complete!", `id = "vpc-1"`)

			module := "variable \"vpc\" {}\nresource \"terraform_data\" \"app\" { input = var.vpc }\n" +
				"output \"in\" { value = terraform_data.app.output }"
			s.apply(
				doc("Workspace", "app", "{module: "+quote(module)+", varsFrom: {vpc: {workspace: network, output: id}}}"),
				"--wait",
			).exits(0)
			equal(t, "the output", string(s.awaitPhase("app", workspace.Ready).Outputs["in"]), `"vpc-1"`)
			equal(t, "the number of runs", len(s.runs("app")), 1)

			s.ok("furrow", "delete", "workspace", "app", "--wait")
			s.run("furrow", "get", "workspace", "app").exits(1).says("not found")
		})
	}
}
