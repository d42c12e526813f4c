package e2e

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"furrow/internal/core/notify"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/testenv"
)

// copyModule puts a module of testdata/modules in the shell's directory.
func (sh shell) copyModule(name string) shell {
	must(sh.t, os.CopyFS(sh.path(name), os.DirFS("testdata/modules/"+name)))
	return sh.in(name)
}

// told waits for a notification of the type whose message holds the text.
func (in *inbox) told(t *testing.T, kind notify.EventType, text string) {
	t.Helper()
	eventually(t, "the notification "+string(kind)+" with "+text, func() bool {
		return slices.ContainsFunc(in.at("/hook"), func(l letter) bool {
			var event notify.Event
			return json.Unmarshal(l.body, &event) == nil && event.Type == kind && strings.Contains(event.Message, text)
		})
	})
}

func TestVariablesReachTheModuleAsWithThePlainCLI(t *testing.T) {
	t.Parallel()
	s := newServer(t)
	module := s.copyModule("var-files")
	module.write(files{
		"more.tf": `variable "release" { type = string }
variable "pins" { type = map(object({ version = string, weight = number })) }
variable "zone" {}
variable "TFC_WORKSPACE_SLUG" {}
variable "TFC_RUN_ID" {}
resource "terraform_data" "stamp" {
  input = var.TFC_RUN_ID
  provisioner "local-exec" { command = "echo in $TFC_PROJECT_NAME as $TFC_WORKSPACE_NAME" }
}
output "o" { value = "${var.size} ${var.zone} ${var.release} ${var.pins.db.version} ` +
			`${var.pins.db.weight} ${var.TFC_WORKSPACE_SLUG}" }
output "run" { value = terraform_data.stamp.output }`,
		"../common/all.tfvars.json": `{"size": "common", "zone": "west", "release": "0"}`,
	})
	app := func(varFiles string) string {
		return sourceDoc("app", "./var-files", "varFiles: ["+varFiles+"]",
			"vars: {release: 1.10, pins: {db: {version: 8.0, weight: 0.50}}}")
	}
	s.settle(app("../common/all.tfvars.json, env/prod.tfvars")).hides("Warning")
	s.publishes("app", `"large west 1.10 8.0 0.5 default/app"`)
	applied := s.runs("app")[0].ID
	equal(t, "the run that the module saw", string(s.declaredStatus("app").Outputs["run"]), quote(applied))
	s.ok("furrow", "logs", applied).says("as app")

	// A check repeats the apply, with its run's ID too.
	s.syncNow("app", 0)
	equal(t, "the second check's method", s.syncNow("app", 0).Method, workspace.ByReplay)

	s.settle(app("env/prod.tfvars, ../common/all.tfvars.json"))
	s.publishes("app", `"common west 1.10 8.0 0.5 default/app"`)
	s.apply(app("env/prod.tfvars, env/prdo.tfvars")).exits(1).says("docs.yaml:", "env/prdo.tfvars")
	s.apply(
		inlineDoc("inline", echoModule, "varFiles: [absent.tfvars]"), "--wait",
	).exits(1).says("absent.tfvars, which is not in the configuration")
}

func TestAFailingCheckBlockIsNotClean(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		s, in := newServer(t, "--allow-private-notifications"), newInbox(t)
		s.copyModule("failing-check")
		s.write(files{"probe": "up"})
		s.settle(
			doc("Notification", "ops", "{url: '"+in.URL+"/hook'}"),
			sourceDoc("app", "./failing-check", "engine: {binary: "+engine+"}", "vars: {probe: "+quote(s.path("probe"))+"}"),
		)
		s.ok("furrow", "sync", "app").says("is clean")

		const message = "check.health fails: the service is not up"
		s.write(files{"probe": "down"})
		s.run("furrow", "sync", "app").exits(2).says(message).hides("is clean")
		s.run("furrow", "sync", "app").exits(2).says(message, "checked by replay")
		s.ok("furrow", "get", "workspace", "app").says(message, "unhealthy")
		in.told(t, notify.AssertionFailed, message)

		s.write(files{"probe": "up"})
		s.ok("furrow", "sync", "app").says("is clean", "check.health passes again")
		in.told(t, notify.AssertionPassed, "check.health passes again")
		equal(t, "the notifications", len(in.at("/hook")), 2)
		s.hasRun(1, "app")

		// With no data source the plan's exit code is 0, and only a warning tells.
		const bare = "variable \"v\" {}\ncheck \"v\" {\n assert {\n condition = var.v > 1\n" +
			" error_message = \"too few\"\n }\n}"
		s.settle(inlineDoc(
			"bare", bare, "engine: {binary: "+engine+"}", "vars: {v: 1}", "sync: {enabled: true, period: 1s}",
		)).says("check.v fails: too few")
		status := s.await("bare", "checked", func(st *protocol.WorkspaceStatus) bool {
			return st.Sync != nil && len(st.Sync.History) > 0
		})
		equal(t, "the scheduled check's verdict", status.Sync.Verdict, workspace.Unhealthy)
	})
}

func TestANullOutputReachesItsDependents(t *testing.T) {
	t.Parallel()
	s := newServer(t)
	const taker = "variable \"v\" { default = \"unset\" }\noutput \"o\" { value = var.v == null ? \"null\" : var.v }"
	upstream := func(value string) string { return inlineDoc("net", `output "o" { value = `+value+` }`) }
	s.settle(upstream(`"one"`), inlineDoc("app", taker, fedBy("net")))
	s.settle(upstream("null"))
	s.awaitPublished("app", `"null"`)
	s.apply(
		inlineDoc("typo", taker, "varsFrom: {v: {workspace: net, output: oo}}"), "--wait",
	).exits(2).says("to have the output oo")
}

func TestRemoteStateByTheServersExternalURL(t *testing.T) {
	t.Parallel()
	// The name is never looked up: the user and the run both reach the server by its address.
	address := testenv.FreeAddr(t)
	s := newServer(t, "--external-url=https://furrow.example.com", "--listen="+address)
	s.client.URL = "http://" + address
	s.shell = s.with("FURROW_URL=" + s.client.URL)
	s.settle(inlineDoc("net", `output "o" { value = "one" }`, "shareState: {with: organization}"))
	s.settle(inlineDoc("app", `data "terraform_remote_state" "net" {
  backend = "remote"
  config  = { hostname = "furrow.example.com", organization = "default", workspaces = { name = "net" } }
}
output "o" { value = data.terraform_remote_state.net.outputs.o }`))
	s.publishes("app", `"one"`)
}

func TestARunIsToldItsCommitAndBranchOrTag(t *testing.T) {
	t.Parallel()
	s := newServer(t)
	repo := s.in("repo").write(files{"main.tf": `variable "TFC_CONFIGURATION_VERSION_GIT_COMMIT_SHA" {}
variable "TFC_CONFIGURATION_VERSION_GIT_BRANCH" { default = "none" }
variable "TFC_CONFIGURATION_VERSION_GIT_TAG" { default = "none" }
output "o" { value = "${var.TFC_CONFIGURATION_VERSION_GIT_COMMIT_SHA} ${var.TFC_CONFIGURATION_VERSION_GIT_BRANCH} ` +
		`${var.TFC_CONFIGURATION_VERSION_GIT_TAG}" }`})
	repo.ok("sh", "-c", "git init -qb trunk && git add . && git -c user.name=t -c user.email=t@example.com commit -qm "+
		"one && git tag v1")
	commit := strings.TrimSpace(repo.ok("git", "rev-parse", "HEAD").stdout.String())
	s.settle(sourceDoc("head", "git::file://"+repo.dir), sourceDoc("tag", "git::file://"+repo.dir+"?ref=v1"))
	s.publishes("head", quote(commit+" trunk none"))
	s.publishes("tag", quote(commit+" none v1"))
}
