package e2e

import (
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/testenv"
)

const probeFile = "resource \"probe_file\" \"f\" {\n  name    = \"f\"\n  content = \"one\"\n}\n"

func TestGatewayReplaysUntilAnAnswerDiffers(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		e := newProbeEstate(t)
		e.cloud.write(files{"far/keep": "", "setting": "a"})
		e.settle(inlineDoc("ws", e.probeModule(probeFile+`
provider "probe" {
  alias     = "far"
  directory = "CLOUD/far"
}
resource "probe_file" "far" {
  provider = probe.far
  name     = "f"
  content  = "one"
}
data "probe_cached" "c" { name = "setting" }
output "cached" { value = data.probe_cached.c.value }`), on(engine), "profiles: [logged]"))
		applied := e.probeLog()
		e.traced("ws")
		e.hasRun(1, "ws")
		equal(t, "the method in the status", e.status("ws").Sync.Method, workspace.ByReplay)

		// The two instances get the same request, and only their configuration tells them apart.
		const drift = `update probe_file.far [content: "two" to "one"]`
		e.cloud.write(files{"far/f": "two"})
		found := e.plans("ws", drift, run.AnswerDiffers, "probe_file")
		equal(t, "the reason in the status", *e.status("ws").Sync.Why, *found.Why)
		e.replays("ws", drift)
		e.awaitPhase("ws", workspace.Drifted)
		e.cloud.write(files{"far/f": "one"})
		e.plans("ws", "", run.AnswerDiffers)
		e.replays("ws", "")

		// A process that served the last replay would still answer "a".
		e.cloud.write(files{"setting": "b"})
		e.plans("ws", `update output.cached [value: "a" to "b"]`, run.AnswerDiffers, "probe_cached")

		isApply := func(e testenv.ProbeEvent) bool { return e.Name == "ApplyResourceChange" }
		equal(t, "whether the apply logged an apply call", slices.ContainsFunc(applied, isApply), true)
		equal(t, "whether a check sent an apply call", slices.ContainsFunc(e.probeLog()[len(applied):], isApply), false)
		e.awaitNoProviders()
		for series, want := range map[string]string{
			`furrow_checks_total{method="replay",verdict="clean"}`:   "2",
			`furrow_checks_total{method="replay",verdict="drifted"}`: "1",
			`furrow_checks_total{method="plan",verdict="clean"}`:     "2",
			`furrow_checks_total{method="plan",verdict="drifted"}`:   "2",
			`furrow_replay_misses_total{reason="no-trace"}`:          "1",
			`furrow_replay_misses_total{reason="answer-differs"}`:    "3",
			`furrow_replay_audit_failures_total`:                     "0",
		} {
			equal(t, series, e.metric(series), want)
		}
	})
}

// awaitNoProviders waits until every process in the test provider's log has ended.
func (e estate) awaitNoProviders() {
	e.t.Helper()
	for _, event := range e.probeLog() {
		if event.Name == "start" {
			eventually(e.t, fmt.Sprint("the end of provider ", event.Pid), func() bool { return !isRunning(event.Pid) })
		}
	}
}

// isRunning is false for a zombie, which a container's first process may never reap.
func isRunning(pid int) bool {
	if syscall.Kill(pid, 0) != nil {
		return false
	}
	state, _ := exec.Command("ps", "-o", "stat=", "-p", strconv.Itoa(pid)).Output()
	return !strings.HasPrefix(strings.TrimSpace(string(state)), "Z")
}

func TestGatewayLeavesNoProviderBehindAKilledWorker(t *testing.T) {
	t.Parallel()
	e := newProbeEstate(t)
	e.cloud.write(files{"gate": "open"})
	e.settle(inlineDoc(
		"ws", e.probeModule(`data "probe_slow" "s" { name = "gate" }`+"\n"+probeFile), "profiles: [logged]",
	))
	e.traced("ws")
	e.remove("gate")
	e.start("furrow", "sync", "ws")
	var waiting int
	eventually(t, "the replay's slow read", func() bool {
		for _, event := range e.probeLog() {
			if event.Name == "waiting" {
				waiting = event.Pid
			}
		}
		return waiting != 0
	})
	equal(t, "whether the provider runs", isRunning(waiting), true)
	e.process.stop(syscall.SIGKILL)
	e.awaitNoProviders()
}

func TestGatewayBacksOffFromAnswersThatNeverMatch(t *testing.T) {
	t.Parallel()
	e := newProbeEstate(t)
	e.settle(inlineDoc("ws", e.probeModule(`data "probe_random" "r" { name = "r" }`+"\n"+probeFile)))
	e.plans("ws", "", run.NoTrace)
	for range 3 {
		e.plans("ws", "", run.AnswerDiffers, "probe_random")
	}
	e.plans("ws", "", run.NeverMatches, "probe_random")
	e.remove("f")
	e.plans("ws", "create probe_file.f", run.NeverMatches, "probe_random")
}

func TestGatewaySwitchesAndFullPlans(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name, setting, field string
		reason               run.MissReason
	}{
		{"workspace", "--gateway=true", "gateway: false", run.GatewayOff},
		{"worker", "--gateway=false", "gateway: true", run.GatewayOff},
		{"periodic", "--full-plan-interval=1s", "gateway: true", run.Periodic},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			e := newProbeEstate(t, c.setting)
			e.settle(inlineDoc("ws", e.probeModule(probeFile), c.field))
			e.checkedBy(workspace.ByPlan, "ws", "")
			e.remove("f")
			time.Sleep(time.Second) // The trace must grow older than the interval.
			e.plans("ws", "create probe_file.f", c.reason)
		})
	}
}

// A trace cannot see a tag move, so a full plan must not see it either.
func TestGatewayAndFullPlanAgreeAfterATagHasMoved(t *testing.T) {
	t.Parallel()
	e := newEstate(t)
	repo := e.shell
	repo.dir = e.cloud.dir
	release := func(text string) {
		repo.write(files{"main.tf": `resource "terraform_data" "a" { input = "` + text + `" }`})
		repo.ok("sh", "-c", "git init -q && git add . && git -c user.name=a -c user.email=a@example.test commit -qm a && "+
			"git tag -f v1.0.0")
	}
	release("one")
	e.settle(inlineDoc("ws", e.inCloud(`module "m" { source = "git::file://CLOUD?ref=v1.0.0" }`)))
	e.traced("ws")

	release("two")
	equal(t, "the reason", e.checkedBy(workspace.ByPlan, "ws", "", "--full").Why.Reason, run.Requested)
	e.checkedBy(workspace.ByReplay, "ws", "")
	equal(t, "the blind spots counted", e.metric("furrow_replay_audit_failures_total"), "0")
}

func TestGatewayFollowsStateInOwnBackends(t *testing.T) {
	t.Parallel()
	stores, settings := newStateStores(t)
	e := newEstate(t, settings...)
	for name, engine := range map[string]string{"s3": "tofu", "gcs": "terraform", "azurerm": "tofu"} {
		store := stores[name]
		e.settle(
			backendProfile(name, store.backend),
			inlineDoc(name, `output "o" { value = "applied" }`, "profiles: ["+name+"]", on(engine)),
		)
		e.traced(name)
		object := store.List(t, "states")[0]
		store.Put(
			t, "states", object,
			[]byte(strings.Replace(string(store.Get(t, "states", object)), `"applied"`, `"changed"`, 1)),
		)
		e.plans(name, `update output.o [value: "changed" to "applied"]`, run.StateChanged)
	}

	local := e.inCloud("terraform {\n  backend \"local\" { path = \"CLOUD/__FURROW_STATE_KEY__\" }\n}")
	e.settle(
		backendProfile("local", "{raw: "+quote(local)+"}"),
		inlineDoc("other", echoModule, "vars: {v: 1}", "profiles: [local]"),
	)
	e.plans("other", "", run.UnversionedState, "local")
	e.plans("other", "", run.UnversionedState, "local")
}
