package runner

import (
	"strings"
	"testing"

	"furrow/internal/core/engine"
	"furrow/internal/core/run"
	"furrow/internal/protocol"
)

func TestACloudBlockWithNoHostnameLeadsWhereTheCLICame(t *testing.T) {
	t.Parallel()
	b := newBench(t, engine.Tofu, "terraform {\n  cloud {\n    workspaces { name = \"billing\" }\n  }\n}")
	for asked, want := range map[string]string{"127.0.0.1:8080": "", "": defaultCloudHost} {
		b.job.Inputs.Hostname = asked
		o := b.do(protocol.JobPlan, run.Succeeded)
		if o.Evidence.ModuleHost != want {
			t.Errorf("with the CLI at %q, the state is said to be at %q, want %q", asked, o.Evidence.ModuleHost, want)
		}
	}
}

func TestAModuleThatTheCLIDidNotUploadIsExplained(t *testing.T) {
	eachEngine(t, func(t *testing.T, binary engine.Binary) {
		b := newBench(t, binary, `module "m" { source = "../../modules/m" }`)
		b.job.Inputs.Hostname = "127.0.0.1:8080"
		o := b.refused(protocol.JobPlan, "Unreadable module directory", "spec.workingDirectory")
		b.contains(o.log, "spec.workingDirectory")

		b.job.Inputs.Hostname = ""
		o = b.refused(protocol.JobPlan, "Unreadable module directory")
		if strings.Contains(o.Message, "workingDirectory") {
			t.Errorf("a declared workspace is told: %s", o.Message)
		}
	})
}

func TestMistakenVariableFilesGetTheirRemedy(t *testing.T) {
	t.Parallel()
	b := newBench(t, engine.Tofu, "")
	b.files["roots/app/main.tf"] = `variable "v" {}`
	b.files["env/prod.tfvars"] = "v = 1"
	b.files["env/marked.json"] = "\ufeff{\"v\": 1}"
	b.job.Inputs.Subdir = "roots/app"
	for name, remedy := range map[string]string{
		"env/prod.tfvars":       "so write ../../env/prod.tfvars",
		"env/dev.tfvars":        "see that it is committed",
		"../../env/marked.json": "byte-order mark",
	} {
		b.job.Inputs.VarFiles = []string{name}
		b.refused(protocol.JobPlan, name, remedy)
	}
}
