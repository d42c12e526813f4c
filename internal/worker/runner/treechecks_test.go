package runner

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"furrow/internal/core/engine"
	"furrow/internal/core/run"
	"furrow/internal/protocol"
)

var lfsPointer = "version https://git-lfs.github.com/spec/v1\noid sha256:" + strings.Repeat("0a", 32) + "\nsize 7\n"

func TestNoConfigurationIsPlannedOnlyToDestroy(t *testing.T) {
	t.Parallel()
	const resource = `resource "terraform_data" "a" {}`
	b := newBench(t, engine.Terraform, resource)
	b.converge()
	clear(b.files)
	for _, name := range []string{".hidden.tf", "main.tf~", "main.tofu", "sub.tf/main.tf", "a.auto.tfvars"} {
		b.files[name] = ""
	}
	b.job.Inputs.Providers = `locals { added = 1 }`
	b.job.Inputs.Files = map[string]string{"notes.txt": ""}
	b.refused(protocol.JobPlan, "No configuration files", "only OpenTofu")
	b.job.Options.RefreshOnly = true
	b.refused(protocol.JobPlan, "No configuration files")

	b.job.Options = run.Options{Destroy: true}
	if o := b.do(protocol.JobPlan, run.Succeeded); !o.Plan.HasChanges {
		t.Error("the destroy has nothing to do")
	}
	b.job.Options = run.Options{}
	b.job.Inputs.Files["main.tf.json"] = `{"resource": {"terraform_data": {"a": {}}}}`
	if o := b.do(protocol.JobPlan, run.Succeeded); o.Plan.HasChanges {
		t.Errorf("the plan is %+v", o.Plan)
	}
}

func TestSubdirectoryMayBeAPattern(t *testing.T) {
	t.Parallel()
	b := newBench(t, engine.Tofu, "")
	b.files["infra-v2/app/main.tofu"] = `output "o" { value = "found" }`
	b.files["infra-v2/lib/main.tf"] = ""
	b.job.Inputs.Subdir = "*/app"
	b.converge()
	b.contains(b.output("o"), "found")
	b.job.Inputs.Subdir = "infra-*/*"
	b.refused(protocol.JobPlan, `"infra-v2/app" and "infra-v2/lib"`)
}

func TestLFSPointerIsNeverDeployed(t *testing.T) {
	t.Parallel()
	b := newBench(t, engine.Tofu, "")
	b.files["app/main.tf"] = `output "o" { value = tostring(fileexists("../assets/lambda.zip")) }`
	b.files["assets/lambda.zip"] = lfsPointer
	b.job.Inputs.Subdir = "app"
	b.refused(protocol.JobPlan, `"assets/lambda.zip" is a git LFS pointer`, "git lfs pull")
	b.job.Options.Destroy = true
	b.do(protocol.JobPlan, run.Succeeded)

	b.job.Options.Destroy = false
	b.job.Inputs.Env = map[string]string{"FURROW_LFS_UNUSED": "assets"}
	b.converge()
	b.contains(b.output("o"), "false")
}

func TestLFSPointerInAnInstalledModuleFailsThePlan(t *testing.T) {
	t.Parallel()
	repository := t.TempDir()
	b := newBench(t, engine.Tofu, `module "m" { source = "git::file://`+repository+`" }`)
	b.check(os.WriteFile(filepath.Join(repository, "lambda.zip"), []byte(lfsPointer), 0o644))
	commit := exec.Command("sh", "-ec",
		"touch main.tf; git init -q; git add .; git -c user.name=t -c user.email=t@example.com commit -qm one")
	commit.Dir = repository
	b.check(commit.Run())
	b.refused(protocol.JobPlan, `".terraform/modules/m/lambda.zip" is a git LFS pointer`, "git lfs install")
}
