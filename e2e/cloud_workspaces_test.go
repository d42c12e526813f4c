package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/hashicorp/go-tfe"

	"furrow/internal/core/run"
)

func countOf(p *process, text string) int { return strings.Count(p.all.String(), text) }

// cloudWith returns a cloud block with the given arguments for its workspaces.
func cloudWith(arguments ...string) string {
	return "terraform {\n  cloud {\n    workspaces {\n" + strings.Join(arguments, "\n") + "\n    }\n  }\n}\n"
}

func labelled(name, labels string) string {
	return fmt.Sprintf("---\napiVersion: furrow/v1\nkind: Workspace\nmetadata: {name: %s, labels: %s}\nspec: {}\n",
		name, labels)
}

func TestCloudWorkspacesByTagList(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		s := newServer(t)
		s.settle(labelled("prod", `{app: shop, "region:eu": ""}`), labelled("other", "{app: shop}"))
		c := stockCLI{
			s.write(files{"cloud.tf": cloudWith(`tags = ["app", "region:eu"]`), "main.tf": `resource "terraform_data" "a" {}`}),
			s, engine, "dev",
		}
		c.do("init")
		c.do("workspace", "new", "dev")
		c.do("workspace", "new", "empty")
		c.do("workspace", "select", "dev")
		c.lists("* dev empty prod")
		c.applyNow().says("1 added")
		c.try("workspace", "select", "other").exits(1)
		equal(t, "prod's label", s.declaredDocument("prod").Metadata.Labels["app"], "shop")
		s.ok("furrow", "list", "workspaces", "-l", "region:eu=").says("dev", "empty", "prod").hides("other")

		c.do("workspace", "select", "prod")
		c.do("workspace", "delete", "empty")
		c.try("workspace", "delete", "dev").exits(1).says("not empty")
		last := s.hcpWorkspace("dev").CurrentStateVersion.ID
		c.do("workspace", "delete", "-force", "dev")
		c.lists("* prod")
		s.ok("furrow", "state", "pull", "dev", "--version", last).says("terraform_data")
	})
}

func TestCloudWorkspacesByProjectAndTagMap(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		s := newServer(t, "--workers=0")
		s.settle(labelled("outside", "{env: prod}"))
		tags := `tags = ["env"]`
		if engine == "terraform" {
			tags = `tags = { env = "prod" }`
		}
		c := stockCLI{s.write(files{"cloud.tf": cloudWith(`project = "Shop"`, `name = "first"`)}), s, engine, "first"}
		c.do("init")
		project := s.hcpWorkspace("first").Project
		_, err := s.hcp().Workspaces.Create(t.Context(), "default", tfe.WorkspaceCreateOptions{
			Name: new("staging"), Project: project, TagBindings: []*tfe.TagBinding{{Key: "env", Value: "staging"}},
		})
		must(t, err)

		// "Creating" a workspace that exists gives it the tags. Terraform finds none with its value, and asks for a name.
		c.write(files{"cloud.tf": cloudWith(`project = "Shop"`, tags)})
		if engine == "terraform" {
			c.answer("init", "first").exits(0)
		} else {
			c.do("init")
			c.do("workspace", "new", "first")
		}
		c.do("workspace", "new", "second")
		equal(t, "the project", s.hcpWorkspace("second").Project.ID, project.ID)
		if engine == "tofu" {
			c.lists("first * second staging")
			return
		}
		c.lists("first * second")
		equal(t, "the tag's value", s.declaredDocument("first").Metadata.Labels["env"], "prod")
	})
}

func TestCloudInitMigratesManyLocalWorkspaces(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		s := newServer(t)
		c := stockCLI{s.write(files{"main.tf": `resource "terraform_data" "a" {}`}), s, engine, ""}
		c.applyNow()
		c.do("workspace", "new", "prod")
		c.write(files{"more.tf": `resource "terraform_data" "b" {}`})
		c.applyNow()
		c.write(files{"cloud.tf": cloudWith(`tags = ["app"]`)})
		// A name for the default workspace, "yes, rename", and the pattern.
		c.answer("init", "dev", "1", "app-*").exits(0)
		c.lists("app-dev * app-prod")
		c.do("plan", "-detailed-exitcode").says("No changes.")
		c.do("workspace", "select", "app-dev")
		c.holds("terraform_data.a")
	})
}

// The steps are those of docs/hcp-terraform.md, with a second Furrow in the place of HCP Terraform.
func TestCloudStateMovesBetweenServers(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		old, s := newServer(t), newServer(t)
		both := s.with("TF_CLI_CONFIG_FILE=" + old.getenv("TF_CLI_CONFIG_FILE")).write(files{"both.tfrc": ""})
		both.write(files{"both.tfrc": strings.Join(regexp.MustCompile(`(?ms)^(host|credentials) .*?^}\n`).FindAllString(
			both.ok("cat", old.getenv("TF_CLI_CONFIG_FILE"), s.getenv("TF_CLI_CONFIG_FILE")).stdout.String(), -1), "")})
		both = both.with("TF_CLI_CONFIG_FILE=" + both.path("both.tfrc"))
		cloudAt := func(at *server) files {
			return files{
				"cloud.tf": strings.Replace(cloud("app"), "cloud {", fmt.Sprintf("cloud {\n hostname = %q", at.hostname()), 1),
			}
		}
		c := stockCLI{
			both.in("app").write(files{"main.tf": `resource "terraform_data" "a" {}`}).write(cloudAt(old)), s, engine,
			"app",
		}
		c.do("init")
		c.applyNow()
		pulled := c.do("state", "pull").stdout.String()
		both.write(files{"app.tfstate": pulled})
		c.write(cloudAt(s))
		c.do("init")
		c.do("state", "push", "../app.tfstate")
		c.do("plan", "-detailed-exitcode").says("No changes.", s.hostname())

		// The remote backend copies the state itself.
		c = stockCLI{both.in("legacy").write(files{"backend.tf": old.remoteBackend(`name = "legacy"`)}), s, engine, "legacy"}
		c.do("init")
		c.do("state", "push", "../app.tfstate")
		c.write(files{"backend.tf": s.remoteBackend(`name = "legacy"`)})
		c.do("init", "-migrate-state", "-force-copy")
		equal(t, "the resources", s.status("legacy").State.Resources, 1)
	})
}

func TestCloudGeneratesConfiguration(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		const imports = "import {\n to = terraform_data.found\n id = \"found-1\"\n}\n"
		c := newServer(t).cloudDir(engine, "app", imports)
		c.try("plan", "-generate-config-out=made.tf", "-out=saved").exits(1).says("cannot be saved")

		// As with the plain CLI, a plan that then fails leaves what it has generated.
		c.configure(imports + `
variable "v" { default = 1 }
output "o" {
  value = 1
  precondition {
    condition     = var.v == 2
    error_message = "Not that one."
  }
}`)
		c.try("plan", "-generate-config-out=made.tf").exits(1).says("Not that one.")
		c.ok("grep", `resource "terraform_data" "found"`, "made.tf")
		c.ok("rm", "made.tf")

		c.configure(imports)
		c.do("plan", "-generate-config-out=made.tf").says("1 to import")
		c.applyNow().says("1 imported, 0 added")
	})
}

func TestCloudSaysWhatARunWaitsFor(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		s, gate := newServer(t, "--workers=1"), newTurnstile(t)
		c, other := s.cloudDir(engine, "app", gate.config()), s.cloudDir(engine, "other", "")
		id := s.hcpWorkspace("app").ID
		_, err := s.hcp().Workspaces.Lock(t.Context(), id, tfe.WorkspaceLockOptions{})
		must(t, err)
		first := c.begin("apply", "-auto-approve").awaitOutput("Waiting for the manually locked workspace to be unlocked")
		_, err = s.hcp().Workspaces.Unlock(t.Context(), id)
		must(t, err)
		first.awaitOutput(turnstileWaiting)

		// The only worker is busy.
		elsewhere := other.begin("plan").awaitOutput("Waiting for 1 queued run(s) to finish before starting")
		beside := c.begin("plan").awaitOutput("Waiting for 2 queued run(s)").says(
			"Warning:", "is applying, so the state is about to change",
		)
		behind := c.begin("apply", "-auto-approve").awaitOutput("Waiting for 1 run(s) to finish before being queued")
		gate.open()
		for _, p := range []*process{first, elsewhere, beside, behind} {
			p.exits(0)
		}
		behind.says("No changes.")
		c.awaitRun(run.PlannedAndFinished)
	})
}

func TestCloudWithoutStructuredOutputGetsTheEnginesText(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		s := newServer(t)
		c := s.cloudDir(engine, "app", `resource "terraform_data" "a" {}`)
		s.updateWorkspace("app", tfe.WorkspaceUpdateOptions{
			StructuredRunOutputEnabled: new(false),
			AllowDestroyPlan:           new(false),
		})
		equal(t, "the number of diffs", countOf(c.do("plan", "-out=saved"), "terraform_data.a will be created"), 1)
		c.do("show", "saved").says("terraform_data.a will be created")
		c.do("apply", "saved").says("1 added")
		c.try("destroy", "-auto-approve").exits(1).says("does not allow destroy plans")
	})
}
