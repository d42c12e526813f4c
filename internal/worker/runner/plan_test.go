package runner

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"furrow/internal/core/engine"
	"furrow/internal/core/run"
	"furrow/internal/protocol"
	"furrow/internal/worker/checkout/checkouttest"
	"furrow/internal/worker/spool"
	"furrow/internal/worker/workdir"
)

func TestRunGivesWhatThePlainCLIGives(t *testing.T) {
	eachEngine(t, func(t *testing.T, binary engine.Binary) {
		const text = "a \"b\"\nc:\\d ${e} %{f}\nEOT\né"
		b := newBench(t, binary, "not read")
		stray := filepath.Join(t.TempDir(), "stray.tfstate")
		b.files = map[string]string{
			"base/main.tf": `output "v" { value = "base" }`,
			"app/main.tf": `
				terraform {
				  cloud {}
				}
				variable "s" {}
				variable "net" {}
				variable "zones" { type = list(string) }
				variable "pw" {}
				variable "token" { ephemeral = true }
				module "b" { source = "../base" }
				resource "random_id" "a" { byte_length = 4 }
				resource "terraform_data" "env" {
				  input = var.pw
				  provisioner "local-exec" { command = "echo $GIVEN-$AWS_REGION-$FURROW_TOKEN-$TF_VAR_x-; cat extra/note.txt" }
				}
				output "all" {
					value = "${terraform.workspace}|${var.s}|${var.net.id}|${var.zones[1]}|${module.b.v}|${local.added}"
				}
				output "hidden" {
				  value     = "s3same-${random_id.a.byte_length}"
				  sensitive = true
				}`,
			"app/zzz_override.tf":  "terraform {\nbackend \"local\" { path = \"" + stray + "\" }\n}",
			"app/terraform.tfvars": `s = "shipped"`,
			"app/terraform.tfstate": "" +
				`{"version":4,"serial":9,"lineage":"old","outputs":{"o":{"value":1,"type":"number"}}}`,
			"app/errored.tfstate":              "{}",
			"app/furrow_providers.tf":          "",
			"app/.terraform/environment":       "other",
			"app/.terraform/terraform.tfstate": "broken",
		}
		b.settings.Environ = append(b.settings.Environ, "AWS_REGION=north", "FURROW_TOKEN=ours", "TF_VAR_x=leak")
		b.job.WorkspaceName, b.job.Structured, b.job.Notes = strings.Repeat("n", 90), true, []string{"A note."}
		in := &b.job.Inputs
		in.Subdir = "app"
		in.Providers = `locals { added = "added" }`
		in.Files = map[string]string{"extra/note.txt": "from-a-file"}
		in.Vars = map[string]json.RawMessage{
			"net":   []byte("{\n\"id\": 9007199254740993}"),
			"pw":    []byte(`"hunter22"`),
			"token": []byte(`"t"`),
		}
		in.TextVars = map[string]string{"s": text, "zones": `["a", "b"]`}
		in.Env, in.Secrets, in.SecretVars = map[string]string{"GIVEN": "given"}, []string{"hunter22"}, []string{"pw"}

		plan := b.do(protocol.JobPlan, run.Succeeded)
		lines := strings.Split(plan.log, "\n")
		if !strings.HasSuffix(lines[0], " v"+plan.Engine.Version) || lines[1] != "A note." ||
			strings.Contains(plan.log, "Initializing") {
			t.Errorf("the log begins badly:\n%s", plan.log)
		}
		b.contains(plan.log, `variable "pw" is given a secret`, "terraform.tfstate, which is not")
		b.contains(plan.LockFile, "hashicorp/random", "h1:")
		b.contains(string(plan.artifact(protocol.RenderedPlan)), "provider_schemas", "byte_length")
		if !plan.Plan.HasChanges || plan.Plan.Counts.Add != 2 || plan.artifact(protocol.State) != nil ||
			plan.artifact(protocol.PlanJSON) == nil {
			t.Errorf("plan = %+v", plan.Plan)
		}

		apply := b.do(protocol.JobApply, run.Succeeded)
		b.contains(apply.log, "given-north---", "from-a-file")
		if want := b.job.WorkspaceName + "|" + text + "|9007199254740993|b|base|added"; b.output("all") != want {
			t.Errorf("output = %q, want %q", b.output("all"), want)
		}
		shown := plan.log + apply.log + string(plan.artifact(protocol.RenderedPlan))
		if strings.Contains(shown, "hunter22") || strings.Contains(shown, "s3same-4") {
			t.Errorf("a secret is shown:\n%s", apply.log)
		}
		if apply.called("init") || exists(stray) {
			t.Errorf("init at apply: %v; stray state: %v", apply.called("init"), exists(stray))
		}

		again := b.do(protocol.JobPlan, run.Succeeded)
		if again.Plan.HasChanges || again.called("schemas") {
			t.Errorf("second plan: %+v; schemas asked again: %v", again.Plan, again.called("schemas"))
		}
		if b.do(protocol.JobApply, run.Succeeded).artifact(protocol.State) != nil {
			t.Error("an unchanged state was stored")
		}
		if left := checkouttest.Leftovers(b.settings.WorkRoot); len(left) > 0 {
			t.Errorf("left behind: %q", left)
		}
	})
}

func TestOptionsAreHonoured(t *testing.T) {
	eachEngine(t, func(t *testing.T, binary engine.Binary) {
		file := filepath.Join(t.TempDir(), "made")
		b := newBench(t, binary, `
			resource "local_file" "f" {
			  filename = "`+file+`"
			  content  = terraform.workspace
			}
			resource "terraform_data" "other" {}`)
		b.job.WorkspaceName, b.job.Options.Targets = "default", []string{"local_file.f"}
		b.contains(b.do(protocol.JobPlan, run.Succeeded).log, "Initializing", "Plan: 1 to add")
		b.do(protocol.JobApply, run.Succeeded)
		before := must(parseState(b.state))

		b.job.Options.Replace = []string{"local_file.f"}
		b.converge()
		b.stateHolds("local_file.f")
		if after := must(parseState(b.state)); after.Serial < before.Serial || after.Lineage != before.Lineage {
			t.Errorf("serial %d after %d", after.Serial, before.Serial)
		}

		b.check(os.Remove(file))
		b.job.Mode = run.Speculative
		for _, c := range []struct {
			options run.Options
			want    run.Plan
		}{
			{run.Options{SkipRefresh: true, Targets: []string{"local_file.f"}}, run.Plan{}},
			{run.Options{RefreshOnly: true}, run.Plan{HasChanges: true, Counts: run.Counts{Refresh: 1}}},
			{run.Options{Destroy: true, SkipRefresh: true}, run.Plan{HasChanges: true, Counts: run.Counts{Destroy: 1}}},
		} {
			b.job.Options = c.options
			o := b.do(protocol.JobPlan, run.Succeeded)
			if o.Plan.HasChanges != c.want.HasChanges || o.Plan.Counts != c.want.Counts ||
				o.artifact(protocol.PlanArchive) != nil {
				t.Errorf("%+v: plan = %+v", c.options, o.Plan)
			}
		}
	})
}

func TestBadInputIsTerminal(t *testing.T) {
	t.Parallel()
	for want, spoil := range map[string]func(*bench){
		`no directory "nope"`: func(b *bench) { b.job.Inputs.Subdir = "nope" },
		`no directory ".."`:   func(b *bench) { b.job.Inputs.Subdir = ".." },
		`named "x"`:           func(b *bench) { b.job.Inputs.TextVars = map[string]string{"x": "1"} },
		"not a constant":      func(b *bench) { b.job.Inputs.TextVars = map[string]string{"l": "[oops"} },
		"in the module":       func(b *bench) { b.job.Inputs.Files = map[string]string{"main.tf": ""} },
		"cannot be added":     func(b *bench) { b.job.Inputs.Files = map[string]string{"../x": ""} },
		"holds -state-out": func(b *bench) {
			b.job.Inputs.Env = map[string]string{"TF_CLI_ARGS_apply": `"-state-out=x"`}
		},
		"TF_DATA_DIR":          func(b *bench) { b.job.Inputs.Env = map[string]string{"TF_DATA_DIR": "x"} },
		"main.tf":              func(b *bench) { b.files["main.tf"] = "resource {" },
		"No value for require": func(*bench) {},
	} {
		b := newBench(t, engine.Tofu, `variable "l" { type = list(string) }`)
		spoil(b)
		b.contains(b.refused(protocol.JobPlan, want).log, "Error: ")
	}
}

func TestPlanAppliesOnlyWhereItWasMadeAndOnlyOnce(t *testing.T) {
	t.Parallel()
	b := newBench(t, engine.Tofu, `output "cwd" { value = path.cwd }`)
	b.do(protocol.JobPlan, run.Succeeded)
	root := b.settings.WorkRoot
	b.settings.WorkRoot += "2"
	b.refused(protocol.JobApply, "same work root")
	b.settings.WorkRoot = root
	if err := Main(b.do(protocol.JobApply, run.Succeeded).spool.Dir); err == nil {
		t.Error("a spool ran twice")
	}

	w := workdir.Dir(filepath.Join(root, b.job.WorkspaceID))
	b.contains(b.output("cwd"), string(w))
	lock := must(spool.TryLock(w.LockPath()))
	defer lock.Close()
	s := b.spool(protocol.JobPlan)
	wait := b.start(s)
	b.job.Mode = run.Speculative
	if !b.do(protocol.JobPlan, run.Succeeded).Plan.HasChanges {
		t.Error("a speculative plan used the busy path")
	}
	b.check(s.RequestStop(spool.StopRequest{Shutdown: true}))
	if wait(run.Abandoned).called("init") {
		t.Error("a writing plan did not wait for its path")
	}
}

func TestLongLinesArriveWhole(t *testing.T) {
	t.Parallel()
	b := newBench(t, engine.Tofu, `resource "terraform_data" "a" { input = format("%02000000d", 1) }`)
	b.job.Mode = run.Speculative
	log := b.do(protocol.JobPlan, run.Succeeded).log
	if strings.Count(log, `"`+strings.Repeat("0", 1999999)+`1"`) != 1 || !strings.Contains(log, "Plan: 1 to add") {
		t.Errorf("the log has %d bytes", len(log))
	}
}

func TestEncryptedState(t *testing.T) {
	t.Parallel()
	b := newBench(t, engine.Tofu, `
		variable "phrase" {}
		terraform {
		  encryption {
		    key_provider "pbkdf2" "k" {
		      passphrase = var.phrase
		      iterations = 200000
		    }
		    method "aes_gcm" "m" { keys = key_provider.pbkdf2.k }
		    state { method = method.aes_gcm.m }
		    plan { method = method.aes_gcm.m }
		  }
		}
		resource "terraform_data" "a" {}`)
	b.job.Structured, b.job.Inputs.TextVars = true, map[string]string{"phrase": "correct horse battery staple"}
	b.converge()
	if s := must(parseState(b.state)); !s.Encrypted || s.Lineage == "" {
		t.Fatalf("state = %+v", s.Summary)
	}
	if b.do(protocol.JobPlan, run.Succeeded).Plan.HasChanges {
		t.Error("the encrypted state was not read back")
	}
}

func TestAddedFilesNeitherReplaceNorLose(t *testing.T) {
	names := []string{"main.tf", "zz_furrow_override.tofu", "zzz_override.tf.json", "é_override.tf", "p.tofu", "p_.tf"}
	for n := range names {
		shipped := names[:n+1]
		ours := overrideName(shipped)
		if slices.ContainsFunc(shipped, func(name string) bool {
			return strings.Contains(name, "override") && name >= ours
		}) {
			t.Errorf("%s loses among %q", ours, shipped)
		}
	}
	if got := unusedName(names, "p"); got != "p__.tf" {
		t.Errorf("unusedName = %s", got)
	}
}
