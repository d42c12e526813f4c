package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/testenv"
)

// In each of these tests, a naive replay gets the same answers although a plan has changes.

func TestGatewayPlansWhatATraceCannotSee(t *testing.T) {
	t.Parallel()
	e := newProbeEstate(t)
	remote := func(value string) string {
		return `{"version": 4, "serial": 1, "lineage": "l", "outputs": {"o": {"type": "string", "value": "` + value + `"}}}`
	}
	cases := map[string]struct {
		tree  files
		cause string
	}{
		"file": {files{"main.tf": `output "o" { value = file("CLOUD/text") }`}, "file() at main.tf:1"},
		"template": {
			files{
				"main.tf": `output "o" { value = templatefile("${path.module}/t.tpl", {}) }`,
				"t.tpl":   `${file("CLOUD/text")}`,
			},
			"file() at t.tpl:1",
		},
		"remote": {files{"main.tf": `output "o" { value = data.terraform_remote_state.r.outputs.o }
data "terraform_remote_state" "r" {
  backend = "local"
  config  = { path = "CLOUD/remote.tfstate" }
}`}, "data.terraform_remote_state.r at main.tf:2"},
		"written": {
			files{"text": "one", "main.tf": `output "o" { value = data.probe_copy.c.value == "copied" ? file("text") : "" }
data "probe_copy" "c" { name = "text" }
` + e.probeModule("")},
			"file() at main.tf:1 may read what data.probe_copy.c",
		},
	}
	e.cloud.write(files{"text": "one", "remote.tfstate": remote("one")})
	for name, c := range cases {
		for file, content := range c.tree {
			e.write(files{name + "/" + file: e.inCloud(content)})
		}
		e.settle(sourceDoc(name, "./"+name))
		e.plans(name, "", run.UnseenInput, c.cause)
	}
	e.cloud.write(files{"text": "two", "remote.tfstate": remote("two")})
	for name, c := range cases {
		e.plans(name, `update output.o [value: "one" to "two"]`, run.UnseenInput, c.cause)
	}

	e.settle(inlineDoc("clock", `output "o" { value = timecmp(plantimestamp(), "2999-01-01T00:00:00Z") }`,
		on("terraform")))
	for range 2 {
		e.plans("clock", "", run.UnseenInput, "plantimestamp() at ", ".tf:1")
	}
}

func TestGatewayReplaysFunctionsAndDirectoriesMadeAnew(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		e := newEstate(t)
		e.cloud.write(files{"flag/keep": "", "dir/text": "one"})
		e.write(files{"ws/own": "own", "ws/main.tf": e.inCloud(`terraform {
  required_providers {
    local = { source = "hashicorp/local" }
  }
}
data "local_file" "own" { filename = "${path.module}/own" }
data "local_file" "outside" { filename = "CLOUD/dir/text" }
output "own" { value = "${data.local_file.own.content} ${file("${path.module}/own")}" }
output "outside" { value = data.local_file.outside.content }
output "flag" { value = provider::local::direxists("CLOUD/flag") }`)})
		e.settle(sourceDoc("ws", "./ws", on(engine)))
		e.traced("ws")

		const gone = "update output.flag [value: true to false]"
		must(t, os.RemoveAll(e.cloud.path("flag")))
		e.plans("ws", gone, run.AnswerDiffers, "direxists")
		e.replays("ws", gone)

		// The module's own directory is made anew as well, at the same path and with other content.
		e.write(files{"ws/own": "new"})
		e.settle(sourceDoc("ws", "./ws", on(engine)))
		e.syncNow("ws", 0) // The edit of a drifted workspace may have brought a check already.
		e.replays("ws", "")
		must(t, os.Rename(e.cloud.path("dir"), e.cloud.path("aside")))
		e.cloud.write(files{"dir/text": "two"})
		e.plans("ws", `update output.outside [value: "one" to "two"]`, run.AnswerDiffers, "local_file")
	})
}

func TestGatewayKeepsTheOrderOfDependentReads(t *testing.T) {
	t.Parallel()
	e := newProbeEstate(t)
	e.cloud.write(files{"text": "one"})
	// A read that came too early would find the tree's own copy, and the same answer.
	e.write(files{"ws/text": "one", "ws/main.tf": e.probeModule(`data "probe_copy" "c" { name = "text" }
data "local_file" "copy" {
  filename   = "${path.module}/text"
  depends_on = [data.probe_copy.c]
}
output "o" { value = data.local_file.copy.content }`)})
	e.settle(sourceDoc("ws", "./ws"))
	e.traced("ws")
	e.cloud.write(files{"text": "two"})
	e.plans("ws", `update output.o [value: "one" to "two"]`, run.AnswerDiffers, "local_file")
}

func TestGatewayRereadsTheSharedConfigOfAResidentProvider(t *testing.T) {
	t.Parallel()
	home := shell{t: t, dir: t.TempDir()}.write(files{".aws/config": "[default]\nregion = us-east-1\n"})
	settings := slices.DeleteFunc(testenv.Moto(t).Env(), func(v string) bool {
		return strings.HasPrefix(v, "AWS_REGION=")
	})
	s := newServer(t, append(settings, "AWS_CONFIG_FILE="+home.path(".aws/config"), "FURROW_SANDBOX_ALLOW="+home.dir)...)
	s.settle(inlineDoc("ws", `provider "aws" {
  skip_credentials_validation = true
  skip_metadata_api_check     = true
  skip_requesting_account_id  = true
}
resource "aws_sns_topic" "t" { name = "t" }
data "aws_region" "r" {}
output "region" { value = data.aws_region.r.region }`))
	s.traced("ws")
	home.write(files{".aws/config": "[default]\nregion = eu-west-1\n"})
	result := s.syncNow("ws", 2)
	equal(
		t, "whether the new region is in "+driftText(result.Changes),
		strings.Contains(driftText(result.Changes), `output.region [value: "us-east-1" to "eu-west-1"]`), true,
	)
}

func TestGatewayKeepsNoTraceOfATargetedRun(t *testing.T) {
	t.Parallel()
	e := newProbeEstate(t)
	cli := e.in("ws").write(files{"main.tf": cloud("ws") + e.probeModule(probeFile+`variable "v" {}
resource "terraform_data" "a" { input = var.v }`)})
	cli.ok("tofu", "init")
	cli.ok("tofu", "apply", "-auto-approve", "-var", "v=1")
	cli.ok("tofu", "apply", "-auto-approve", "-var", "v=2", "-target", "terraform_data.a")
	e.traced("ws")
	cli.ok("tofu", "plan", "-var", "v=2", "-target", "terraform_data.a")
	e.remove("f")
	e.plans("ws", "create probe_file.f", run.AnswerDiffers)
}

func TestGatewayForgetsATraceWhenARepairLeavesTheSameState(t *testing.T) {
	t.Parallel()
	e := newEstate(t)
	e.settle(e.fileDoc("one", "sync: {"+yearly+", policy: apply}"))
	e.traced("ws")
	for _, reason := range []run.MissReason{run.AnswerDiffers, run.NoTrace} {
		e.remove("ws")
		equal(t, "the repair", e.plans("ws", "create local_file.f", reason).Repair.Status, run.Applied)
		e.wantFile("ws", "one")
	}
	e.traced("ws")
}

func TestGatewayKeepsNoTraceOfAFailedPlan(t *testing.T) {
	t.Parallel()
	e := newProbeEstate(t)
	e.cloud.write(files{"text": "one"})
	e.settle(inlineDoc("ws", e.probeModule(probeFile+`data "probe_read" "r" { name = "text" }`)))
	e.traced("ws")
	e.remove("text")
	for range 2 {
		equal(t, "the method of a failed check", e.syncNow("ws", 1).Method, workspace.ByPlan)
	}
	e.cloud.write(files{"text": "panic"})
	e.run("furrow", "logs", e.syncNow("ws", 1).RunID).says("probe was told to panic")
	e.cloud.write(files{"text": "one"})
	e.syncNow("ws", 0)
	e.replays("ws", "")
}

func TestGatewayTakesACheckBlockForNoDrift(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		e := newProbeEstate(t)
		e.cloud.write(files{"health": "up"})
		e.settle(inlineDoc("ws", e.probeModule(probeFile+`check "health" {
  data "probe_read" "r" { name = "health" }
  assert {
    condition     = data.probe_read.r.value == "up"
    error_message = "It is down."
  }
}`), on(engine)))
		e.traced("ws")
		e.cloud.write(files{"health": "down"})
		result := decode[protocol.SyncResult](e.run("furrow", "sync", "ws", "-o", "json").exits(2))
		equal(t, "whether it has drifted", result.Drifted, false)
		equal(t, "why a plan was needed", result.Why.Reason, run.AnswerDiffers)
		equal(t, "what fails", fmt.Sprint(result.Assertions), "[check.health: It is down.]")
		e.run("furrow", "logs", result.RunID).says("It is down.")
	})
}

func TestGatewayKeepsNoTraceOfEphemeralValues(t *testing.T) {
	t.Parallel()
	const password = "hunter2-for-one-plan"
	e := newProbeEstate(t)
	for engine, c := range map[string]struct{ block, secret, cause string }{
		"tofu":      {"variable \"v\" { ephemeral = true }", "var.v", "ephemeral variable v"},
		"terraform": {"variable \"v\" {}\nephemeral \"probe_token\" \"t\" {}", "ephemeral.probe_token.t.value", "ephemeral"},
	} {
		module := e.probeModule(fmt.Sprintf(
			"%s\nresource \"probe_file\" \"f\" {\n  name = %q\n  content = \"one\"\n  secret = %s\n}", c.block,
			engine, c.secret,
		))
		value := map[string]string{"tofu": password, "terraform": "unused"}[engine]
		e.settle(
			doc("Secret", engine, "{data: {v: "+value+"}}"),
			inlineDoc(engine, module, on(engine), "varsFrom: {v: {secret: "+engine+", key: v}}"),
		)
		for range 2 {
			e.plans(engine, "", run.UnseenInput, c.cause)
		}
	}
	// A runner's files go once the server has its result.
	for _, secret := range []string{password, "probe-token-"} {
		var holding []string
		if !poll(func() bool {
			holding = slices.DeleteFunc(filesHolding(t, e.host.dir, secret), func(name string) bool {
				return strings.Contains(name, "terraform-provider-")
			})
			return len(holding) == 0
		}) {
			t.Errorf("%q is in %v", secret, holding)
		}
	}
}
