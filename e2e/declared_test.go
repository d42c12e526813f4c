package e2e

import (
	"io"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"

	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
)

func TestDeclaredWorkspaceFollowsItsSpec(t *testing.T) {
	oneEngine(t, "terraform", func(t *testing.T, engine string) {
		s, world := newLedgerServer(t)
		app := func(v string) string {
			return world.doc("app", "vars: {v: "+v+"}", "approval: auto", "engine: {binary: "+engine+"}")
		}
		s.apply(app("one"), "--dry-run").exits(0).says("workspace/app created (dry run)")
		equal(t, "the workspaces after a dry run", s.workspaceNames(), "")

		s.settle(app("one")).says("workspace/app created", "Outputs of app", "one")
		world.records("+app=one")
		got := decode[protocol.Workspace](s.ok("furrow", "get", "workspace", "app", "-o", "json"))
		equal(t, "applied", got.Status.Applied, true)
		equal(t, "the engine", string(got.Status.Engine.Binary), engine)
		equal(t, "the Ready condition", got.Status.Conditions[0].Type+got.Status.Conditions[0].Status, "ReadyTrue")
		s.ok("furrow", "get", "workspace", "app", "-o", "yaml").says("phase: Ready", "o: one")
		s.ok("furrow", "logs", "app").says("1 to add", "Apply complete!")

		s.settle(app("one")).says("workspace/app unchanged")
		s.settle(strings.Replace(app("one"), "name: app", "name: app, labels: {env: prod}",
			1)).says("workspace/app configured")
		s.ok("furrow", "list", "workspaces", "-l", "env=prod").says("app Ready")
		s.ok("furrow", "list", "workspaces", "-l", "env=test").hides("app")
		s.apply(app("two"), "--dry-run").exits(0).says("configured (dry run)")
		s.hasRun(1, "app")

		s.settle(app("two")).says("workspace/app configured")
		s.publishes("app", `"two"`)
		world.records("-app=one +app=two")
		s.ok("furrow", "list", "runs", "app").says(s.runs("app")[0].ID, s.runs("app")[1].ID)

		s.ok("furrow", "delete", "workspace", "app", "--wait").says("workspace/app deleted")
		world.records("-app=two")
		s.run("furrow", "get", "workspace", "app").exits(1).says("not found")
	})
}

func TestDeclaredModuleSeesItsWorkspaceAndItsTextUnchanged(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		const text = "a \"b\"\nc:\\d ${e} %{f}\nEOT\né"
		module := `variable "s" {}
variable "t" {}
output "o" { value = [terraform.workspace, length(var.s), var.s, var.t] }`
		s := newServer(t)
		s.settle(inlineDoc(
			"billing", module, "engine: {binary: "+engine+"}", "vars: {s: "+quote(text)+"}",
			"textVars: {t: "+quote(text)+"}",
		))
		s.publishes("billing", `["billing",26,`+quote(text)+","+quote(text)+"]")
	})
}

func TestLocalDirectoryKeepsSiblingModulesModesAndLinks(t *testing.T) {
	t.Parallel()
	s := newServer(t)
	writeSourceTree(s.in("infra"), "one")
	s.settle(sourceDoc("app", "./infra/app"))
	s.publishes("app", `"one linked"`)
	s.settle(sourceDoc("app", "./infra/app")).says("unchanged")
	s.hasRun(1, "app")

	s.write(files{"infra/base/main.tf": `output "v" { value = "two" }`})
	s.settle(sourceDoc("app", "./infra/app")).says("configured")
	s.publishes("app", `"two linked"`)

	s.write(files{"private.txt": "not part of it"})
	must(t, os.Symlink(s.path("private.txt"), s.path("infra/app/outside")))
	s.apply(sourceDoc("app", "./infra/app")).exits(1).says("outside")
	s.hasRun(2, "app")
}

func TestModulesOwnBackendNeverTakesDeclaredState(t *testing.T) {
	t.Parallel()
	s, world := newLedgerServer(t)
	s.write(files{
		"app/main.tf":         echoModule + "terraform {\n  backend \"s3\" {}\n}",
		"app/zzz_override.tf": "terraform {\n  backend \"local\" { path = " + quote(world.path("astray")) + " }\n}",
	})
	s.settle(sourceDoc("app", "./app", "vars: {v: kept}"))
	s.ok("furrow", "state", "pull", "app").says("kept")
	equal(t, "the state in the module's own backend", world.read("astray"), "")
}

func TestMalformedDocumentsChangeNothing(t *testing.T) {
	t.Parallel()
	s := newServer(t)
	good := inlineDoc("good", echoModule, "vars: {v: 1}")
	s.write(files{"broken/main.tf": "output \"o\" {\n  value = = 1\n}\n"})
	for _, c := range []struct {
		document string
		want     []string
	}{
		{doc("Workspace", "bad", "{module: [}"), []string{"docs.yaml:10"}},
		{doc("Workspace", "bad", "{sorce: ./x}"), []string{"docs.yaml:10", "sorce", "source"}},
		{doc("Workplace", "bad", "{}"), []string{"docs.yaml:8", "Workplace"}},
		{doc("Workspace", "a/b", "{}"), []string{"docs.yaml:9", "not a valid name"}},
		{inlineDoc("bad", echoModule, "approval: never"), []string{"docs.yaml:10", "never", "destructive"}},
		{inlineDoc("bad", echoModule, "dependsOn: good"), []string{"docs.yaml:10", "dependsOn", "list"}},
		{inlineDoc("bad", echoModule, "timeout: soon"), []string{"docs.yaml:10", "not a duration"}},
		{inlineDoc("bad", echoModule, "engine: {version: newest}"), []string{"docs.yaml:10", "newest", "latest-allowed"}},
		{inlineDoc("bad", `output "o" {`), []string{"docs.yaml:10", "Unclosed"}},
		{sourceDoc("bad", "./broken"), []string{"main.tf:2", "Invalid expression"}},
		{sourceDoc("bad", "./absent"), []string{"docs.yaml:10", "absent"}},
		{good, []string{"docs.yaml:9", "twice"}},
	} {
		s.apply(good + c.document).exits(1).says(c.want...)
		s.with("FURROW_URL=").run("furrow", "validate", "-f", "docs.yaml").exits(1).says(c.want...)
	}
	equal(t, "the workspaces", s.workspaceNames(), "")
	s.with("FURROW_URL=").start("furrow", "validate", "-f", "-").input(good).exits(0).says("name: good")

	// Only the server can see what is wrong with the last of these.
	s.apply(doc("Stack", "shop", "{workspaces: [{name: owned, spec: {}}]}")).exits(0)
	s.apply(doc("Secret", "db", "{data: {k: v}}")+good+
		doc("Workspace", "owned", "{}")).exits(1).says("docs.yaml:12", "belongs to stack shop")
	equal(t, "the workspaces", s.workspaceNames(), "owned")
	s.run("furrow", "get", "secret", "db").exits(1)
}

func TestApprovalIsOfOneExactPlan(t *testing.T) {
	t.Parallel()
	s, world := newLedgerServer(t)
	s.settle(world.doc("app", "vars: {v: one}"))
	world.records("+app=one")

	s.apply(world.doc("app", "vars: {v: two}"), "--wait").exits(2).says(
		"NeedsApproval", "1 to add, 0 to change, 1 to destroy", "furrow approve app",
	)
	superseded := s.runs("app")[0].ID
	s.run("furrow", "logs", "app", "-f").exits(2).says("1 to destroy")
	s.apply(world.doc("app", "vars: {v: three}"), "--wait").exits(2)
	s.ok("furrow", "get", "run", superseded).says("discarded", "Superseded")
	s.run("furrow", "approve", superseded).exits(1).says("discarded")

	s.ok("furrow", "discard", "app")
	s.apply(world.doc("app", "vars: {v: three}"), "--wait").exits(1).says("Discarded by", "furrow retry app")
	s.hasRun(3, "app")
	s.publishes("app", `"one"`)
	world.records("")

	s.run("furrow", "retry", "app", "--wait").exits(2)
	s.ok("furrow", "approve", "app", "--yes", "--wait")
	world.records("-app=one +app=three")
	s.run("furrow", "approve", "app").exits(1)

	// Even a plan that only adds waits under manual approval.
	s.apply(world.doc("manual", "vars: {v: one}", "approval: manual"), "--wait").exits(2)
	world.records("")
	s.ok("furrow", "approve", "manual", "--yes", "--wait")
	world.records("+manual=one")
}

func TestFilesMadeByAPlanAwaitItsApplyAcrossARestart(t *testing.T) {
	t.Parallel()
	s := newServer(t)
	// The engine's log is a file that a plan can make without a provider.
	module := `resource "terraform_data" "a" {
  provisioner "local-exec" { command = "grep -q 'CLI command args.*\"plan\"' made.log" }
}`
	s.apply(
		doc(
			"Profile", "logged", "{env: {TF_LOG: INFO, TF_LOG_PATH: made.log}}",
		)+inlineDoc("app", module, "approval: manual", "profiles: [logged]"),
		"--wait",
	).exits(2)
	s.process.stop(syscall.SIGTERM)
	must(t, os.RemoveAll(s.host.getenv("FURROW_WORK_ROOT")))
	s.boot()
	s.ok("furrow", "approve", "app", "--yes", "--wait")
	s.hasRun(1, "app")
}

func TestCancelStopsADeclaredApplyUntilItIsRetried(t *testing.T) {
	t.Parallel()
	s, world := newLedgerServer(t)
	world.set("app.held")
	app := world.doc("app", "vars: {v: one}", "approval: auto")
	s.apply(app, "--wait", "--timeout", "1s").exits(2).says("The work goes on")
	world.awaitHeld("app")
	s.ok("furrow", "cancel", "app")
	s.apply(app, "--wait").exits(1).says("Canceled by", "furrow retry app")
	equal(t, "the run's status", s.runs("app")[0].Status, run.Canceled)

	world.clear("app.held")
	s.ok("furrow", "retry", "app", "--wait")
	world.records("+app=one")
	s.hasRun(2, "app")
}

func TestWaitRedrawsEachWorkspaceOnATerminal(t *testing.T) {
	t.Parallel()
	s, world := newLedgerServer(t)
	world.set("net.held")
	s.write(files{"docs.yaml": world.doc("net", "vars: {v: one}") + world.doc("app", fedBy("net"))})
	cmd := s.with("TERM=xterm").command("furrow", "apply", "-f", "docs.yaml", "--wait")
	terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 24, Cols: 100})
	must(t, err)
	defer terminal.Close()
	p := &process{t: t, cmd: cmd, exited: make(chan struct{})}
	go func() {
		defer close(p.exited)
		_, _ = io.Copy(&p.all, terminal) // A terminal ends with an error.
		_ = cmd.Wait()
	}()
	t.Cleanup(func() { p.stop(syscall.SIGKILL) })

	p.awaitOutput("net Reconciling applying").awaitOutput("Waiting for workspace net.")
	world.clear("net.held")
	p.exits(0).says("✓ net Ready", "✓ app Ready")
	const twoLinesUp = "\x1b[2A"
	equal(t, "whether the lines were redrawn in place", strings.Contains(p.all.text.String(), twoLinesUp), true)
}

func TestPoliciesLimitWhatASpecMayDo(t *testing.T) {
	t.Parallel()
	s, world := newLedgerServer(t)
	s.apply(world.doc("watched", "vars: {v: one}", "policy: observe"), "--wait").exits(2).says("Drifted")
	s.settle(world.doc("once", "vars: {v: one}", "policy: create-only"))
	s.apply(
		world.doc("once", "vars: {v: two}", "policy: create-only"), "--wait",
	).exits(1).says("not allowed by policy `create-only`")
	s.run("furrow", "delete", "workspace", "once").exits(1).says("create-only", "--orphan")
	world.records("+once=one")
}

func TestOwnWritesNeverStartARun(t *testing.T) {
	t.Parallel()
	s := newServer(t)
	docs := inlineDoc("bare", `output "o" { value = "x" }`) +
		inlineDoc("restless", `resource "terraform_data" "a" { input = timestamp() }`+"\n"+`output "o" { value = "y" }`,
			"sync: {enabled: true, period: 3650d, policy: apply}") +
		inlineDoc("after", echoModule, fedBy("restless"))
	s.settle(docs)
	s.process.stop(syscall.SIGTERM)
	s.boot()
	s.settle(docs)
	s.publishes("bare", `"x"`)
	s.hasRun(1, "bare", "restless", "after")

	// A module that always has changes is repaired once for each check, and its same output wakes nobody.
	s.run("furrow", "sync", "restless").exits(2)
	s.await("restless", "repaired", func(st *protocol.WorkspaceStatus) bool {
		return st.Run.Trigger == run.ByRepair && st.Run.Done
	})
	s.settle(docs)
	s.hasRun(2, "restless")
	s.hasRun(1, "after")
}

func TestLongestDeclaredNamesKeepSeparateState(t *testing.T) {
	t.Parallel()
	s := newServer(t)
	stem := strings.Repeat("n", 89)
	s.settle(inlineDoc(stem+"a", echoModule, "vars: {v: first}"), inlineDoc(stem+"b", echoModule, "vars: {v: second}"))
	s.ok("furrow", "state", "pull", stem+"a").says("first").hides("second")
	s.ok("furrow", "state", "pull", stem+"b").says("second").hides("first")
	s.apply(inlineDoc(stem+"ab", echoModule)).exits(1).says("the limit is 90")
}

func TestPausedWorkspaceWaitsToBeResumed(t *testing.T) {
	t.Parallel()
	s := newServer(t)
	s.settle(inlineDoc("app", echoModule, "vars: {v: 1}"))
	s.ok("furrow", "pause", "app")
	s.apply(inlineDoc("app", echoModule, "vars: {v: 2}"), "--wait").exits(2).says("furrow resume app")
	equal(t, "the phase", s.declaredStatus("app").Phase, workspace.Waiting)
	s.hasRun(1, "app")
	s.ok("furrow", "resume", "app")
	s.awaitPublished("app", "2")
}
