package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/go-tfe"
)

// Each source gives its own name to its own variable, and to those of all the sources above it.
func TestVariablePrecedence(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		sources := []string{"priority", "flag", "shell", "workspace", "attached", "project", "global", "auto", "tfvars"}
		config := `
variable "zones" { type = list(string) }
variable "token" {}
variable "id" { default = "" }
resource "terraform_data" "a" {
  provisioner "local-exec" { command = "echo got $SHARED $API_KEY ${var.token}" }
}
resource "random_integer" "imported" {
  count = var.id == "" ? 0 : 1
  min   = 1
  max   = 9
}
output "zone" { value = var.zones[1] }
`
		var references []string
		for _, name := range sources {
			config, references = config+fmt.Sprintf("variable %q {}\n", name), append(references, "var."+name)
		}
		s := newServer(t)
		c := s.cloudDir(engine, "app", config+`output "all" { value = join(" ", [`+strings.Join(references, ", ")+`]) }`)
		for _, args := range []string{
			"priority --priority --global", "attached --workspace app", "loser --workspace app", "global --global",
		} {
			s.ok("furrow", append([]string{"varset", "create"}, strings.Fields(args)...)...)
		}
		s.ok("furrow", "varset", "create", "project", "--project", "Default Project")
		sets, err := s.hcp().VariableSets.List(t.Context(), "default", nil)
		must(t, err)
		setIDs, hcp, ws := map[string]string{}, s.hcp(), s.hcpWorkspace("app")
		for _, set := range sets.Items {
			setIDs[set.Name] = set.ID
		}
		flags, tfvars := []string{}, files{}
		for i, source := range sources {
			for _, name := range sources[:i+1] {
				// The CLI itself lets a file beat the shell, and then sends no value.
				if name == "shell" && (source == "auto" || source == "tfvars") {
					continue
				}
				switch source {
				case "flag":
					flags = append(flags, "-var="+name+"="+source)
				case "shell":
					c.shell = c.with("TF_VAR_" + name + "=" + source)
				case "workspace":
					_, err = hcp.Variables.Create(t.Context(), ws.ID, tfe.VariableCreateOptions{
						Key:      &name,
						Value:    &source,
						Category: new(tfe.CategoryTerraform),
					})
				case "auto":
					tfvars["x.auto.tfvars"] += name + " = " + quote(source) + "\n"
				case "tfvars":
					tfvars["terraform.tfvars"] += name + " = " + quote(source) + "\n"
				default:
					_, err = hcp.VariableSetVariables.Create(
						t.Context(), setIDs[source],
						&tfe.VariableSetVariableCreateOptions{Key: &name, Value: &source, Category: new(tfe.CategoryTerraform)},
					)
				}
				must(t, err)
			}
		}
		c.write(tfvars)
		s.ok("furrow", "varset", "set", "loser", "attached", "loser")
		s.ok("furrow", "varset", "set", "global", "zones", `["a", "b"]`, "--hcl")
		s.ok("furrow", "varset", "set", "global", "undeclared", "harmless")
		s.ok("furrow", "varset", "set", "global", "SHARED", "from-global", "--env")
		s.ok("furrow", "varset", "set", "project", "SHARED", "from-project", "--env")
		s.run("furrow", "varset", "set", "global", "token", "hunter2-token", "--sensitive").exits(1).says("standard input")
		s.start("furrow", "varset", "set", "global", "token", "--sensitive").input("hunter2-token\n").exits(0)
		s.start("furrow", "varset", "set", "global", "API_KEY", "--env", "--sensitive").input("hunter2-key\n").exits(0)

		c.applyNow(flags...).says(`all = "`+strings.Join(sources, " ")+`"`, `zone = "b"`, "got from-project",
			"the value that you gave for priority is not used, because the priority variable set priority has one").hides(
			"hunter2",
		)

		s.ok("furrow", "var", "list", "app", "--all").says("SHARED env global yes from-global").hides("hunter2")
		s.ok("furrow", "varset", "get", "global", "-o", "json").says("API_KEY").hides("hunter2")
		for _, path := range []string{
			"/api/v2/workspaces/" + ws.ID + "/all-vars", "/api/v2/varsets/" + setIDs["global"] + "?include=vars",
			"/api/v1/organizations/default/variable-sets",
		} {
			answer := s.rawRequest(s.client.Token, http.MethodGet, path, "")
			answer.is(t, path, http.StatusOK, "API_KEY")
			if strings.Contains(answer.body, "hunter2") {
				t.Errorf("%s shows a sensitive value", path)
			}
		}

		// An import runs here, with the values that it can read from the server.
		s.ok("furrow", "varset", "set", "global", "id", "wanted")
		imports := []string{"import", "-input=false", "random_integer.imported[0]", "5,1,9"}
		if engine == "tofu" {
			// It reads the workspace's own, and no set's.
			c.try(imports...).exits(1).says(`"zones" is not set`).hides(`"workspace" is not set`)
			imports = slices.Insert(imports, 1, "-var=id=wanted", "-var=token=x", `-var=zones=["a","b"]`)
		}
		c.do(imports...)

		local := "local"
		_, err = hcp.Workspaces.UpdateByID(t.Context(), ws.ID, tfe.WorkspaceUpdateOptions{ExecutionMode: &local})
		must(t, err)
		c.try("plan", "-input=false").exits(1).says(`input variable "zones" is not set`)
	})
}
