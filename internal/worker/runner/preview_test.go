package runner

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"furrow/internal/core/backend"
	"furrow/internal/core/engine"
	"furrow/internal/core/run"
	"furrow/internal/protocol"
	"furrow/internal/terraform/cliconfig"
	"furrow/internal/testenv"
)

var everyPreviewEngine = flag.Bool("every-engine", false, "run each test of previews on all four engines")

// previewEngines runs a test on one new engine and on the other's old release, or on all four.
func previewEngines(t *testing.T, newest engine.Binary, test func(t *testing.T, on engine.Choice)) {
	t.Parallel()
	for _, on := range []engine.Choice{
		{Binary: engine.Tofu}, {Binary: engine.Tofu, Version: testenv.OldTofu},
		{Binary: engine.Terraform}, {Binary: engine.Terraform, Version: testenv.OldTerraform},
	} {
		if *everyPreviewEngine || (on.Binary == newest) == (on.Version == "") {
			t.Run(string(on.Binary)+on.Version, func(t *testing.T) {
				t.Parallel()
				test(t, on)
			})
		}
	}
}

func newPreviewBench(t *testing.T, on engine.Choice, files map[string]string) *bench {
	b := newBench(t, on.Binary, "")
	b.files = files
	b.job.Inputs.Context.Organization = "acme"
	if on.Version != "" {
		b.settings.Releases.Path = filepath.Dir(testenv.Engine(t, string(on.Binary), on.Version))
	}
	return b
}

// preview checks, whatever the outcome, that nothing which the rewriting made up is shown.
func (b *bench) preview(given run.Preview, want run.Outcome) outcome {
	b.Helper()
	original := b.job
	defer func() { b.job = original }()
	b.job.Mode = run.Speculative
	b.job.Inputs.Preview = &given
	o := b.do(protocol.JobPlan, want)
	described := string(must(json.Marshal(o.Plan)))
	for _, shown := range []string{o.log, o.Message, o.Deferred, described, string(o.artifact(protocol.PlanJSON))} {
		if at := strings.Index(shown, "furrow_preview"); at >= 0 {
			b.Errorf("a made-up name is shown: %s", shown[max(at-300, 0):min(at+300, len(shown))])
		}
	}
	if o.artifact(protocol.PlanArchive) != nil || o.artifact(protocol.Trace) != nil {
		b.Error("the preview left a plan to apply, or a trace")
	}
	return o
}

func planned(value, unknown string) run.PlannedValue {
	return run.PlannedValue{Value: json.RawMessage(value), Unknown: json.RawMessage(unknown)}
}

func typed(value, unknown, ty string) run.PlannedValue {
	v := planned(value, unknown)
	v.Type = json.RawMessage(ty)
	return v
}

func (b *bench) plans(o outcome, want ...string) {
	b.Helper()
	var got []string
	for _, c := range o.Plan.Changes {
		if !c.IsOutput() {
			got = append(got, string(c.Action)+" "+c.Address)
		}
	}
	if !slices.Equal(got, want) {
		b.Errorf("planned %q, want %q\n%.3000s", got, want, o.log)
	}
}

// foresees compares the planned outputs, each written as its value and then its mask.
func (b *bench) foresees(o outcome, want map[string]string) {
	b.Helper()
	got := map[string]string{}
	for name, v := range o.Outputs {
		got[name] = strings.TrimSpace(string(v.Value) + " " + string(v.Unknown))
	}
	if o.Deferred != "" || !maps.Equal(got, want) {
		b.Errorf("deferred %q, with outputs\n%v, want\n%v", o.Deferred, got, want)
	}
}

const netVariable = `
variable "net" {
  type     = object({ id = string, cidr = string, zones = set(string), tier = optional(string, "std"), n = number })
  nullable = false
  validation {
    condition     = startswith(var.net.id, "vpc-")
    error_message = "Bad ID."
  }
  validation {
    condition     = var.net.cidr != "0.0.0.0/0"
    error_message = "Too wide."
  }
}
`

func plannedNet(cidr string) run.Preview {
	value := fmt.Sprintf(`{"cidr": %q, "zones": ["c", "a"], "n": 12345678901234567890123}`, cidr)
	return run.Preview{Vars: map[string]run.PlannedValue{"net": planned(value, `{"id": true}`)}}
}

func TestPreviewChangesOnlyWhatUsesTheUnknown(t *testing.T) {
	previewEngines(t, engine.Tofu, func(t *testing.T, on engine.Choice) {
		b := newPreviewBench(t, on, map[string]string{
			"variables.tf":     netVariable + `variable "plain" { default = "p" }`,
			"terraform.tfvars": `net = { id = "vpc-1", cidr = "10.0.0.0/16", zones = ["a", "b"], n = 1 }`,
			"main.tf": `
resource "terraform_data" "uses_id" { triggers_replace = var.net.cidr }
resource "terraform_data" "uses_cidr" { triggers_replace = [var.net.cidr, var.net.tier, var.plain] }
resource "terraform_data" "zone" {
  for_each = var.net.zones
  input    = <<-EOT
    %{for var in [each.key]}${var}%{endfor}/${var.net.id}
  EOT
}
output "shadowed" { value = [for var in [{ net = "mine" }] : var.net] }
output "part" { value = { id = var.net.id, zones = var.net.zones, ids = toset([var.net.id, "z"]), n = var.net.n } }
output "nothing" { value = var.net.n == 1 ? "x" : null }`,
			"x_override.tf": `resource "terraform_data" "uses_id" { triggers_replace = var.net.id }`,
			"more.tf.json":  `{"output": {"json": {"value": {"\u00e9\"${var.net.tier}": "\ud83d\ude00 ${var.net.cidr}"}}}}`,
			"removed.tf":    `output "removed" { value = 1 }`,
		})
		b.converge()
		applied := maps.Clone(b.files)
		delete(b.files, "removed.tf")
		o := b.preview(plannedNet("10.0.0.0/16"), run.Succeeded)
		b.plans(o, "replace terraform_data.uses_id",
			`update terraform_data.zone["a"]`, `delete terraform_data.zone["b"]`, `create terraform_data.zone["c"]`)
		b.foresees(o, map[string]string{
			"shadowed": `["mine"]`, "json": `{"é\"std":"😀 10.0.0.0/16"}`,
			"part": `{"id":null,"ids":null,"n":12345678901234567890123,"zones":["a","c"]} {"id":true,"ids":true}`,
		})
		b.contains(string(o.Outputs["part"].Type), `"zones":["set","string"]`)

		refused := b.preview(plannedNet("0.0.0.0/0"), run.Failed)
		b.contains(refused.Message, "variables.tf:2", "Too wide.")
		b.contains(refused.log, `variable "net" {`, "variables.tf:9,")

		b.files = applied
		if after := b.do(protocol.JobPlan, run.Succeeded); after.Plan.HasChanges {
			t.Errorf("a real plan after the previews has changes:\n%s", after.log)
		}
	})
}

func TestPreviewKeepsValuesAsDataAndSecretsHidden(t *testing.T) {
	previewEngines(t, engine.Terraform, func(t *testing.T, on engine.Choice) {
		b := newPreviewBench(t, on, map[string]string{
			"variables.tf.json": `{"variable": {
  "open": {"description": "${var.open}",
    "validation": [{"condition": "${var.open.list[0] == 1}", "error_message": "No."}]},
  "db": {"type": "map(string)", "sensitive": true}
}}`,
			"main.tf": `
variable "loose" {}
variable "known" {}
resource "terraform_data" "a" { input = [var.db, var.loose] }
output "open" { value = var.open }
output "db" {
  value     = var.db
  sensitive = true
}`,
		})
		b.job.Structured = true
		b.job.Inputs.Vars = map[string]json.RawMessage{"loose": json.RawMessage(`"stale"`)}
		secret := planned(`{"password": "hunter2-${x}"}`, `{"host": true}`)
		secret.Sensitive = true
		given := run.Preview{Vars: map[string]run.PlannedValue{
			"open": planned(`{"${k}": {"a": "${file(\"x\")} %{if}"}, "list": [1, null]}`,
				`{"${k}": {"\"": true}, "list": [false, true]}`),
			"db":         secret,
			"loose":      secret,
			"known":      planned(`"k"`, `false`),
			"undeclared": run.UnknownValue(false),
		}}
		o := b.preview(given, run.Succeeded)
		b.foresees(o, map[string]string{
			"open": `{"${k}":{"\"":null,"a":"${file(\"x\")} %{if}"},"list":[1,null]} {"${k}":{"\"":true},"list":[false,true]}`,
			"db":   `{"host":null,"password":"hunter2-${x}"} {"host":true}`,
		})
		if !o.Outputs["db"].Sensitive || o.Outputs["open"].Sensitive {
			t.Errorf("outputs: %+v", o.Outputs)
		}
		b.files["wrong.tf"] = "\nlocals { n = \"${var.open.list[0]}${tonumber(var.loose.password)}\" }"
		failed := b.preview(given, run.Failed)
		b.contains(failed.Message, "wrong.tf:2")
		b.contains(failed.log, `${tonumber(var.loose.password)}`)
		shown := o.log + failed.log + failed.Message + string(must(json.Marshal(o.Plan))) +
			string(o.artifact(protocol.RenderedPlan))
		if strings.Contains(shown, "hunter2") {
			t.Errorf("the secret is shown: %s", shown)
		}
	})
}

func TestPreviewValidatesAcrossVariablesAndKeepsThemEphemeral(t *testing.T) {
	eachEngine(t, func(t *testing.T, binary engine.Binary) {
		b := newPreviewBench(t, engine.Choice{Binary: binary}, map[string]string{"main.tf": `
variable "low" {
  validation {
    condition     = var.low.n < var.high.n + local.slack
    error_message = "Low is ${var.low.n}."
  }
}
variable "high" { ephemeral = false }
variable "known" {
  default = 5
  validation {
    condition     = var.known > var.low.n
    error_message = "Known is too small."
  }
}
variable "token" { ephemeral = true }
locals {
  slack = 0
  token = var.token
}`})
		withLow := func(n string) run.Preview {
			return run.Preview{Vars: map[string]run.PlannedValue{
				"low": planned(`{"n": `+n+`}`, `{"id": true}`), "high": planned(`{"n": 3}`, `{"id": true}`),
				"token": run.UnknownValue(true),
			}}
		}
		b.foresees(b.preview(withLow("1"), run.Succeeded), map[string]string{})
		b.files["leak.tf"] = `resource "terraform_data" "a" { input = local.token }`
		b.contains(strings.ToLower(b.preview(withLow("1"), run.Failed).Message), "ephemeral")
		delete(b.files, "leak.tf")
		b.contains(b.preview(withLow("7"), run.Failed).log,
			"Low is 7.", "Known is too small.", "var.high.n is 3", "main.tf:3,")
	})
}

func TestPreviewDefersWhatNeedsTheUnknown(t *testing.T) {
	previewEngines(t, engine.Terraform, func(t *testing.T, on engine.Choice) {
		const base = netVariable + `resource "terraform_data" "other" {}` + "\n" + `output "o" { value = 1 }`
		const ownFault = `resource "terraform_data" "own" { count = length(terraform_data.other.id) + length(var.net.cidr) }`
		const each = `resource "terraform_data" "a" { for_each = toset([var.net.id]) }`
		for text, want := range map[string]string{
			each: "case.tf:1: for_each of terraform_data.a depends on var.net",
			`module "m" {
			   source = "./m"
			   given  = var.net
			 }`: "m/main.tf:2: count of terraform_data.a depends on var.net",
			`import {
			   to = terraform_data.other
			   id = var.net.id
			 }`: "case.tf:3: id of the import block depends on var.net",
			`module "m" { source = "./${var.net.cidr}" }`: "case.tf:1: the source of module.m needs var.net",
			each + "\n" + ownFault:                        "",
		} {
			// Terraform 1.5 takes only a constant ID.
			if on.Version == testenv.OldTerraform && strings.HasPrefix(text, "import") {
				continue
			}
			b := newPreviewBench(t, on, map[string]string{
				"main.tf": base, "case.tf": text,
				"m/main.tf": "variable \"given\" {}\n" + `resource "terraform_data" "a" { count = length(var.given.id) }`,
			})
			if want == "" {
				b.contains(b.preview(plannedNet("x"), run.Failed).log, "Invalid count argument")
				continue
			}
			o := b.preview(plannedNet("x"), run.Succeeded)
			b.contains(o.Deferred, want)
			if len(o.Outputs) != 1 || o.Outputs["o"].Known() {
				t.Errorf("a deferred plan has the outputs %+v", o.Outputs)
			}
			if text == each {
				b.plans(o, "create terraform_data.other")
			}
		}
	})
}

// serveStates serves states for the http backend. Any other path has none.
func serveStates(t *testing.T, outputs map[string]string) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		found, ok := outputs[strings.TrimPrefix(r.URL.Path, "/")]
		if !ok {
			http.NotFound(w, r)
			return
		}
		fmt.Fprintf(w, `{"version": 4, "terraform_version": "1.0.0", "serial": 1, "lineage": "x", "outputs": %s}`, found)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func plannedAt(url, name string, outputs run.PlannedOutputs) run.PlannedState {
	target := must(backend.Recorded("http", fmt.Appendf(nil, `{"address": "%s/%s"}`, url, name), "", nil))
	return run.PlannedState{Workspace: name, Place: target.Claim(), Outputs: outputs}
}

func TestPreviewGivesRemoteStatesTheirPlannedOutputs(t *testing.T) {
	previewEngines(t, engine.Tofu, func(t *testing.T, on engine.Choice) {
		url := serveStates(t, map[string]string{
			"net": `{"id": {"value": "old", "type": "string"}, "gone": {"value": "old", "type": "string"},
				"zones": {"value": ["a"], "type": ["set", "string"]}}`,
			"dns": `{"id": {"value": "dns", "type": "string"}}`,
		})
		b := newPreviewBench(t, on, map[string]string{
			"main.tf": strings.ReplaceAll(`
data "terraform_remote_state" "net" {
  backend  = "http"
  config   = { address = "URL/net" }
  defaults = { gone = "default" }
}
data "terraform_remote_state" "each" {
  for_each = toset(["net", "dns"])
  backend  = "http"
  config   = { address = "URL/${each.key}" }
}
locals { net = data.terraform_remote_state.net }
resource "terraform_data" "zone" { for_each = local.net.outputs.zones }
resource "terraform_data" "each" {
  for_each = data.terraform_remote_state.each
  input    = each.value.outputs.id
}
module "m" {
  for_each = toset(["net", "dns"])
  source   = "./m"
  address  = "URL/${each.key}"
}
output "gone" { value = [local.net.outputs.gone, local.net.backend] }`, "URL", url),
			"m/main.tf.json": `{"variable": {"address": {}},
"data": {"terraform_remote_state": {"s": {"count": 1, "backend": "http", "config": {"address": "${var.address}"}}}},
"resource": {"terraform_data": {"a": {"input": "${data.terraform_remote_state.s[0].outputs.id}"}}}}`,
		})
		reads := b.do(protocol.JobPlan, run.Succeeded).RemoteStates
		b.do(protocol.JobApply, run.Succeeded)
		net := plannedAt(url, "net", run.PlannedOutputs{
			"id":    typed(`null`, `true`, `"string"`),
			"zones": typed(`["a", "b"]`, ``, `["set", "string"]`),
			"deep":  typed(`{"k": [null, "x"]}`, `{"k": [true, false], "u": true}`, `["map", ["list", "string"]]`),
		})
		if len(reads) != 5 || len(slices.DeleteFunc(slices.Clone(reads), net.ReadBy)) != 2 {
			t.Errorf("the plan read %+v", reads)
		}
		b.files["new.tf"] = `output "deep" { value = local.net.outputs.deep }`
		o := b.preview(run.Preview{States: []run.PlannedState{net}, LastRead: reads}, run.Succeeded)
		b.plans(o, `update terraform_data.each["net"]`, `create terraform_data.zone["b"]`,
			`update module.m["net"].terraform_data.a`)
		b.foresees(o, map[string]string{
			"gone": `["default","http"]`, "deep": `{"k":[null,"x"],"u":null} {"k":[true,false],"u":true}`,
		})
		b.contains(string(o.Outputs["deep"].Type), `["map",["list","string"]]`)
		if !slices.Equal(o.RemoteStates, reads) {
			t.Errorf("the preview read %+v, want %+v", o.RemoteStates, reads)
		}
		if failed := b.do(protocol.JobPlan, run.Failed); !slices.ContainsFunc(failed.RemoteStates, net.ReadBy) {
			t.Errorf("a plan that lacks an output read %+v", failed.RemoteStates)
		}
	})
}

func TestPreviewReadsAStateThatDoesNotExistYet(t *testing.T) {
	previewEngines(t, engine.Terraform, func(t *testing.T, on engine.Choice) {
		url := serveStates(t, nil)
		b := newPreviewBench(t, on, map[string]string{"main.tf": strings.ReplaceAll(`
variable "name" { default = "new" }
data "terraform_remote_state" "s" {
  backend = "http"
  config = { # Computed.
    address = "URL/${var.name}"
  }
}
output "cidr" { value = data.terraform_remote_state.s.outputs.cidr }
resource "terraform_data" "a" { input = data.terraform_remote_state.s.outputs.password }`, "URL", url)})
		b.job.Structured = on.Version == ""
		password := planned(`"hunter2-secret"`, ``)
		password.Sensitive = true
		state := plannedAt(url, "new", run.PlannedOutputs{
			"cidr": planned(`"10.0.0.0/8"`, ``), "id": run.UnknownValue(false), "password": password,
		})
		given := run.Preview{States: []run.PlannedState{state}}
		o := b.preview(given, run.Succeeded)
		b.foresees(o, map[string]string{"cidr": `"10.0.0.0/8"`})
		shown := o.log + string(must(json.Marshal(o.Plan)))
		if strings.Contains(shown, "Unable") || strings.Contains(shown, "hunter2") {
			t.Errorf("the secret, or the error of an earlier plan, is shown: %s", shown)
		}

		given.LastRead = o.RemoteStates
		b.files["count.tf"] = `resource "terraform_data" "n" { count = length(data.terraform_remote_state.s.outputs.id) }`
		o = b.preview(given, run.Succeeded)
		b.contains(o.Deferred, "count.tf:1: count of terraform_data.n depends on the output id of new")
		if o.called("plan-2") {
			t.Error("what the last plan read did not spare a second plan")
		}

		// The last plan's report is now wrong, and the state that is named does not exist.
		b.job.Inputs.Vars = map[string]json.RawMessage{"name": json.RawMessage(`"other"`)}
		b.contains(b.preview(given, run.Failed).Message, "data.terraform_remote_state.s: Unable to")
	})
}

func TestPreviewDefersAProviderWithAnUnknownSetting(t *testing.T) {
	t.Parallel()
	b := newPreviewBench(t, engine.Choice{Binary: engine.Tofu}, map[string]string{"main.tf": netVariable + `
provider "null" { alias = "unused" }
resource "null_resource" "a" { triggers = { id = var.net.id } }
provider "helm" { repository_cache = "x${null_resource.a.id}" }`})
	o := b.preview(plannedNet("x"), run.Succeeded)
	b.contains(o.Deferred, "repository_cache of provider helm depends on var.net")
	b.plans(o, "create null_resource.a")
	b.job.Inputs.Preview = &run.Preview{}
	b.refused(protocol.JobPlan, "can never be applied")
	b.job.Inputs.Preview = nil
	if !b.do(protocol.JobPlan, run.Failed).called("init") {
		t.Error("a real plan reused the init of a preview")
	}
}

func TestPreviewGivesTFEOutputsTheirPlannedValues(t *testing.T) {
	previewEngines(t, engine.Tofu, func(t *testing.T, on engine.Choice) {
		b := newPreviewBench(t, on, map[string]string{"main.tf": testenv.RequireProbe + `
data "tfe_outputs" "each" {
  provider  = probe
  for_each  = toset(["net", "dns"])
  workspace = each.key
}
data "tfe_outputs" "new" {
  provider     = probe
  organization = "acme"
  workspace    = "new"
}
data "tfe_outputs" "foreign" {
  provider     = probe
  organization = "other"
  workspace    = "net"
}
output "open" { value = { for name, read in data.tfe_outputs.each : name => read.nonsensitive_values } }
output "foreign" { value = data.tfe_outputs.foreign.nonsensitive_values.id }
output "new" { value = nonsensitive(data.tfe_outputs.new.values.password) }`})
		b.settings.ProviderInstallation = must(cliconfig.ProviderInstallation(testenv.TestProvider(t).Config))
		password := planned(`"hunter2"`, ``)
		password.Sensitive = true
		outputs := run.PlannedOutputs{"id": run.UnknownValue(false), "n": planned(`[1]`, ``), "password": password}
		given := run.Preview{States: []run.PlannedState{
			{Workspace: "net", Outputs: outputs}, {Workspace: "new", Outputs: outputs},
		}}
		b.foresees(b.preview(given, run.Succeeded), map[string]string{
			"open": `{"dns":{"id":"dns"},"net":{"id":null,"n":[1]}} {"net":{"id":true}}`, "foreign": `"net"`, "new": `"hunter2"`,
		})
	})
}

func TestPreviewOfUnusualConfigurations(t *testing.T) {
	previewEngines(t, engine.Tofu, func(t *testing.T, on engine.Choice) {
		url := serveStates(t, map[string]string{"net": `{"id": {"value": "old", "type": "string"}}`})
		given := plannedNet("x")
		given.States = []run.PlannedState{plannedAt(url, "net", run.PlannedOutputs{
			"id": run.UnknownValue(true), "name": planned(`"second"`, ``),
		}), plannedAt(url, "second", run.PlannedOutputs{"n": planned(`2`, ``)})}
		b := newPreviewBench(t, on, map[string]string{"variables.tf": netVariable, "main.tf": strings.ReplaceAll(`
data "terraform_remote_state" "net" {
  backend = "http"
  config  = { address = "URL/net", username = "u", password = sensitive("hunter2") }
}
data "terraform_remote_state" "chained" {
  backend = "http"
  config  = { address = trimspace(<<-EOT
    URL/${data.terraform_remote_state.net.outputs.name}
  EOT
  ) }
  lifecycle {
    postcondition {
      condition     = self.outputs.n == 2
      error_message = "Not the planned state."
    }
  }
}
data "terraform_remote_state" "unknown" {
  backend = "http"
  config  = { address = "URL/${var.net.id}" }
}
resource "terraform_data" "first" {}
module "late" {
  source     = "./late"
  depends_on = [terraform_data.first, data.terraform_remote_state.net, var.net]
}
output "o" { value = [data.terraform_remote_state.chained.outputs.n, data.terraform_remote_state.unknown.outputs.x] }
output "late" { value = module.late.name }`, "URL", url),
			"late/main.tf": strings.ReplaceAll(`
data "terraform_remote_state" "net" {
  backend = "http"
  config  = { address = "URL/net" }
}
output "name" { value = data.terraform_remote_state.net.outputs.name }`, "URL", url),
		})
		b.job.Structured = true
		o := b.preview(given, run.Succeeded)
		b.foresees(o, map[string]string{"o": `[2,null] [false,true]`, "late": `null true`})
		if len(o.Plan.Asides) != 2 {
			t.Errorf("the reads that wait are %+v", o.Plan.Asides)
		}

		b.job.Options.Destroy = true
		b.foresees(b.preview(given, run.Succeeded), map[string]string{})
		b.job.Options.Destroy = false

		b.files = map[string]string{"variables.tf": netVariable, "main.tf": strings.ReplaceAll(`
check "c" {
  data "terraform_remote_state" "scoped" {
    backend = "http"
    config  = { address = "URL/net" }
  }
  assert {
    condition     = data.terraform_remote_state.scoped.outputs.id == "old"
    error_message = "No."
  }
}`, "URL", url)}
		b.contains(b.preview(given, run.Succeeded).Deferred, "scoped cannot be given the planned outputs of net")

		if on.Binary == engine.Tofu {
			b.files["main.tf"] = `output "hidden" { value = var.net.cidr }`
			b.files["main.tofu"] = `output "o" { value = var.net.cidr }`
			b.foresees(b.preview(given, run.Succeeded), map[string]string{"o": `"x"`})
			b.files["main.tofu"] = "provider \"null\" {\n  alias = \"a\"\n  for_each = var.net.zones\n}"
			b.contains(b.preview(given, run.Succeeded).Deferred, "main.tofu:3", "var.net")
		}
	})
}
