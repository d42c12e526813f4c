package e2e

import (
	"crypto/rand"
	"encoding/json"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/hashicorp/go-tfe"
)

// addHCPVariable stores a variable on the workspace "app", through HCP Terraform's API.
func (s *server) addHCPVariable(v tfe.Variable) (*tfe.Variable, error) {
	return s.hcp().Variables.Create(s.t.Context(), s.hcpWorkspace("app").ID, tfe.VariableCreateOptions{
		Key: &v.Key, Value: &v.Value, Category: &v.Category, HCL: &v.HCL, Sensitive: &v.Sensitive,
	})
}

func TestCloudAwkwardTextSurvivesEveryWayIn(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		const text = "a \"b\"\nc:\\d ${e} %{f}\nEOT\né"
		s := newServer(t)
		c := s.cloudDir(engine, "app", `
variable "stored" {}
variable "flag" {}
variable "file" {}
variable "env" {}
output "all" { value = [var.stored, var.flag, var.file, var.env] }`)
		_, err := s.addHCPVariable(tfe.Variable{Key: "stored", Value: text, Category: tfe.CategoryTerraform})
		must(t, err)
		c.shell = c.with("TF_VAR_env=" + text).write(files{"v.tfvars.json": `{"file": ` + quote(text) + `}`})
		c.applyNow("-var", "flag="+text, "-var-file=v.tfvars.json")
		equal(t, "the values", decode[[4]string](c.do("output", "-json", "all")), [4]string{text, text, text, text})
	})
}

func TestCloudWorkspaceVariables(t *testing.T) {
	oneEngine(t, "tofu", func(t *testing.T, engine string) {
		s := newServer(t)
		c := s.cloudDir(engine, "app", `
variable "list" {}
variable "text" {}
variable "beaten" {}
variable "from_env" {}
variable "password" {}
resource "terraform_data" "a" {
  input = var.password
  provisioner "local-exec" {
    command = "echo saw $REGION, $(printf %s $API_KEY | wc -c), $API_KEY, ${var.password}, [$FURROW_TOKEN]"
  }
}
output "all" { value = [var.list, var.text, var.beaten, var.from_env, length(var.password)] }`)
		c.write(files{"a.auto.tfvars": `text = "from the file"`})
		for _, v := range []tfe.Variable{
			{Key: "list", Value: `[1, { k = "v" }]`, Category: tfe.CategoryTerraform, HCL: true},
			{Key: "text", Value: "[1]", Category: tfe.CategoryTerraform},
			{Key: "beaten", Value: "stored", Category: tfe.CategoryTerraform},
			{Key: "password", Value: "hush-password", Category: tfe.CategoryTerraform, Sensitive: true},
			{Key: "TF_VAR_from_env", Value: "env", Category: tfe.CategoryEnv},
			{Key: "REGION", Value: "north", Category: tfe.CategoryEnv},
			{Key: "API_KEY", Value: "hush-key-1", Category: tfe.CategoryEnv, Sensitive: true},
		} {
			made, err := s.addHCPVariable(v)
			must(t, err)
			equal(t, "that "+v.Key+" is read back", made.Value == v.Value, !v.Sensitive)
		}
		client, id := s.hcp(), s.hcpWorkspace("app").ID
		listed, err := client.Variables.List(t.Context(), id, nil)
		must(t, err)
		equal(t, "the number of variables", len(listed.Items), 7)
		for _, v := range listed.Items {
			if v.Sensitive {
				_, err := client.Variables.Update(t.Context(), id, v.ID, tfe.VariableUpdateOptions{Sensitive: new(false)})
				refusedWith(t, "making "+v.Key+" readable", err, "cannot be made readable")
				read, err := client.Variables.Read(t.Context(), id, v.ID)
				must(t, err)
				equal(t, "the value of "+v.Key, v.Value+read.Value, "")
			}
		}

		c.applyNow("-var", "beaten=flag").says("saw north, 10,", ", []").hides("hush-")
		equal(t, "the values", flat(c.do("output", "-json", "all").stdout.String()), `[[1,{"k":"v"}],"[1]","flag","env",13]`)
		c.ok("furrow", "logs", "app").says("saw north, 10,").hides("hush-")
		c.ok("furrow", "var", "list", "app").says("API_KEY").hides("hush-")
	})
}

func TestCloudWorkingDirectoryReachesSiblingsPastADanglingLink(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		s := newServer(t)
		s.write(files{"base/main.tf": `output "v" { value = "base" }`})
		c := s.cloudDir(engine, "app",
			"module \"b\" { source = \"../base\" }\noutput \"v\" { value = \"${module.b.v} from ${basename(path.cwd)}\" }")
		must(t, os.Symlink("nowhere", c.path("stale")))
		_, err := s.hcp().Workspaces.UpdateByID(
			t.Context(), s.hcpWorkspace("app").ID, tfe.WorkspaceUpdateOptions{WorkingDirectory: new("app")},
		)
		must(t, err)
		c.applyNow()
		c.outputIs("v", "base from app")
	})
}

func TestCloudApplySeesWhatThePlanLeftAfterARestart(t *testing.T) {
	oneEngine(t, "tofu", func(t *testing.T, engine string) {
		// With this, the plan's engine writes build.log into the tree, as an archive data source would.
		s := newServer(t)
		c := s.cloudDir(engine, "app", `
resource "terraform_data" "a" {
  input = path.cwd
  provisioner "local-exec" {
    command = "test $(pwd -P) = ${self.input} && grep -q 'CLI args.*\"plan\"' build.log && echo found-$((6*7))"
  }
}`)
		for key, value := range map[string]string{"TF_LOG": "INFO", "TF_LOG_PATH": "build.log"} {
			_, err := s.addHCPVariable(tfe.Variable{Key: key, Value: value, Category: tfe.CategoryEnv})
			must(t, err)
		}
		c.do("plan", "-out=saved")
		s.process.stop(syscall.SIGTERM).exits(0)
		must(t, os.RemoveAll(s.getenv("FURROW_WORK_ROOT")))
		s.boot()
		c.do("apply", "saved").says("found-42", "1 added")
	})
}

func TestCloudOversizedUploadNamesTheLimit(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		s := newServer(t, "--max-upload=64KiB")
		c := s.cloudDir(engine, "app", `resource "terraform_data" "a" {}`)
		var noise strings.Builder
		for noise.Len() < 300<<10 {
			noise.WriteString(rand.Text())
		}
		c.write(files{"noise.txt": noise.String()})
		c.try("apply", "-auto-approve").exits(1).says("64 KiB", "--max-upload")
		equal(t, "the number of runs", len(s.runs("app")), 0)

		state, err := json.Marshal(map[string]any{
			"version": 4, "serial": 1, "lineage": "l", "terraform_version": "1.5.0",
			"outputs": map[string]any{"o": map[string]string{"type": "string", "value": noise.String()[:70<<10]}},
		})
		must(t, err)
		c.write(files{"big.json": string(state)}).run(
			engine, "state", "push", "big.json",
		).exits(1).says("64 KiB", "--max-upload")
		equal(t, "the state's serial", s.status("app").State.Serial, 0)
	})
}
