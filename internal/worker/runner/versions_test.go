package runner

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"testing"

	"furrow/internal/core/engine"
	"furrow/internal/core/run"
	"furrow/internal/protocol"
	"furrow/internal/testenv"
	"furrow/internal/worker/release"
)

// newOldBench is newBench with a version other than the pinned one.
func newOldBench(t *testing.T, binary engine.Binary, version, mainTF string) *bench {
	b := newBench(t, binary, mainTF)
	b.settings.Releases.Path = filepath.Dir(testenv.Engine(t, string(binary), version))
	return b
}

func TestConstVariableNamesAModuleSource(t *testing.T) {
	t.Parallel()
	b := newBench(t, engine.Terraform, `
variable "src" {
  type  = string
  const = true
}
module "m" { source = var.src }
resource "terraform_data" "a" {}
output "o" { value = module.m.o }`)
	b.files["m/main.tf"] = `output "o" { value = "inner" }`
	b.job.Inputs.Vars = map[string]json.RawMessage{"src": json.RawMessage(`"./m"`)}
	b.job.Structured = true
	b.converge()
	b.contains(b.output("o"), "inner")
	// The second plan fetches its modules without init.
	b.job.Options.Destroy = true
	b.converge()
	b.stateHolds()
}

func TestOldTofuGetsItsEncryptionVariablesAtApply(t *testing.T) {
	t.Parallel()
	b := newOldBench(t, engine.Tofu, testenv.OldTofu, `
variable "passphrase" { sensitive = true }
variable "iterations" {}
variable "src" {}
terraform {
  encryption {
    key_provider "pbkdf2" "k" {
      passphrase    = var.passphrase
      iterations    = var.iterations
      hash_function = "sha256"
    }
    method "aes_gcm" "m" { keys = key_provider.pbkdf2.k }
    state { method = method.aes_gcm.m }
    plan { method = method.aes_gcm.m }
  }
}
module "m" { source = var.src }`)
	b.files["m/main.tf"] = `resource "terraform_data" "a" {}`
	b.files["env/prod.tfvars"] = "iterations = 200000\npassphrase = \"the named file's, which must lose\""
	b.files["zzz.auto.tfvars"] = `passphrase = "the module's own, which must lose"`
	b.job.Inputs.VarFiles = []string{"env/prod.tfvars"}
	b.job.Inputs.Vars = map[string]json.RawMessage{
		"passphrase": json.RawMessage(`"correct horse battery staple"`),
		"src":        json.RawMessage(`"./m"`),
	}
	b.contains(b.converge().log, "OpenTofu v"+testenv.OldTofu, "1 added")
	if !must(parseState(b.state)).Encrypted {
		t.Error("the state is not encrypted")
	}
}

func TestWhatAnEngineLacksIsRefusedBeforeInit(t *testing.T) {
	t.Parallel()
	for want, c := range map[string]struct {
		kind    protocol.JobKind
		query   bool
		options run.Options
	}{
		"`query`; use Terraform 1.14.0": {kind: protocol.JobPlan, query: true},
		"`test`; use Terraform 1.6.0":   {kind: protocol.JobTest, options: run.Options{Test: &run.TestOptions{}}},
	} {
		b := newOldBench(t, engine.Terraform, testenv.OldTerraform, `output "o" { value = 1 }`)
		b.job.Query, b.job.Options = c.query, c.options
		if b.refused(c.kind, "Terraform "+testenv.OldTerraform+" is too old", want).called("init") {
			t.Errorf("init ran before the refusal of %s", want)
		}
	}
}

func TestOnlyFurrowsOwnDestroySuppressesForgetErrors(t *testing.T) {
	for _, c := range []struct {
		version string
		job     protocol.RunJob
		want    bool
	}{
		{"1.12.0", protocol.RunJob{Options: run.Options{Destroy: true}}, true},
		{"1.11.5", protocol.RunJob{Options: run.Options{Destroy: true}}, false},
		{"1.12.0", protocol.RunJob{Options: run.Options{Destroy: true}, Structured: true}, false},
		{"1.12.0", protocol.RunJob{}, false},
	} {
		j := newApplyJob(&engineSession{RunJob: &c.job, engine: release.Engine{Binary: engine.Tofu, Version: c.version}})
		if args := j.applyCommand(); slices.Contains(args, "-suppress-forget-errors") != c.want {
			t.Errorf("%s, %+v: got %q", c.version, c.job.Options, args)
		}
	}
}
