package services_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"furrow/internal/core/access"
	"furrow/internal/core/backend"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/lifecycle"
)

const stateAddress = "data.terraform_remote_state.up"

// readingState adds to a plan's result that it read the hosted state of a workspace.
func readingState(res run.Result, name string) run.Result {
	res.RemoteStates = []run.RemoteState{{Address: stateAddress, StateKey: run.StateKey{Workspace: name}}}
	return res
}

// readingStateAt is readingState for a key and a CLI workspace in the bucket of plannedOn.
func readingStateAt(t *testing.T, res run.Result, key, cliWorkspace string) run.Result {
	t.Helper()
	target, err := backend.Recorded("s3", []byte(`{"bucket":"states","key":"`+key+`"}`), cliWorkspace, nil)
	must(t, err)
	res.RemoteStates = []run.RemoteState{{Address: stateAddress, StateKey: run.StateKey{Place: target.Claim()}}}
	return res
}

func sharedModule(text string) workspace.Spec {
	spec := module(text)
	spec.ShareState = &workspace.Sharing{With: workspace.WholeOrganization}
	return spec
}

// declareTogether applies the specs as one commit would.
func (w *world) declareTogether(specs map[string]workspace.Spec) {
	w.t.Helper()
	var docs protocol.Documents
	for name, spec := range specs {
		docs.Workspaces = append(docs.Workspaces, document(name, spec))
	}
	must(w.t, w.tryApply(docs))
	w.pass(0)
}

// finishRun plans and applies the next run, which must be the workspace's.
func (w *world) finishRun(name string, res run.Result) {
	w.t.Helper()
	w.take(protocol.JobPlan, name).finish(res)
	w.take(protocol.JobApply, name).apply()
	w.pass(0)
}

// appReadsNet converges a workspace net, and a workspace app that reads its state.
func (w *world) appReadsNet() {
	w.t.Helper()
	w.converge("net", sharedModule("1"))
	w.declare("app", sharedModule("1"))
	w.finishRun("app", readingState(planned(created), "net"))
}

// takePlans starts every plan that is queued, and returns them by workspace.
func (w *world) takePlans() map[string]*job {
	w.t.Helper()
	plans := map[string]*job{}
	for {
		j, err := w.tryClaim(true)
		must(w.t, err)
		if j == nil {
			return plans
		}
		plans[j.workspace()] = j.start()
	}
}

func (w *world) wantWaiting(name string, busy bool, text string) {
	w.t.Helper()
	status := w.wantPhase(name, workspace.Waiting)
	if status.Busy != busy || !strings.Contains(status.Message, text) {
		w.t.Fatalf("workspace %s has busy %t and says %q, want %t and %q", name, status.Busy, status.Message, busy, text)
	}
}

func TestAReaderOfStatePlansAfterItsOwnerHasApplied(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		w.appReadsNet()
		equal(t, "whose state app reads", fmt.Sprint(w.status("app").ReadsStateOf), "[net]")

		w.declareTogether(map[string]workspace.Spec{"app": module("2"), "net": sharedModule("2")})
		w.wantWaiting("app", true, "Waiting for workspace net, whose state "+stateAddress+" reads.")
		w.finishRun("net", planned(created))
		// Once app reads the state no more, it waits no more.
		res := planned(created)
		res.RemoteStates = []run.RemoteState{}
		w.finishRun("app", res)
		w.declareTogether(map[string]workspace.Spec{"app": module("3"), "net": sharedModule("3")})
		equal(t, "the plans that start at once", len(w.takePlans()), 2)
	})
}

func TestAModuleMayKeepTheFormerNameOfTheStateThatItReads(t *testing.T) {
	eachWorld(t, func(_ *testing.T, w *world) {
		w.appReadsNet()
		renamed := sharedModule("2")
		renamed.RenamedFrom = "net"
		w.declareTogether(map[string]workspace.Spec{"app": module("2"), "vpc": renamed})
		w.wantWaiting("app", true, "Waiting for workspace vpc")
		// Jobs go on knowing the workspace by its first name.
		w.take(protocol.JobPlan, "net").finish(planned(created))
		applying := w.take(protocol.JobApply, "net")
		applying.save(stateFile(2, "new"))
		applying.finish(succeeded)
		w.pass(0)
		w.finishRun("app", readingState(planned(created), "net"))
	})
}

func TestReadingAStateStartsNoRunAndBlocksNoDelete(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		w.appReadsNet()
		w.declare("net", sharedModule("2"))
		w.pass(0)
		equal(t, "whether app is busy", w.wantPhase("app", workspace.Ready).Busy, false)
		w.finishRun("net", planned(created))
		w.wantNoJob()

		_, err := w.Documents.Delete(t.Context(), admin, org, protocol.KindWorkspace, "net", protocol.DeleteRequest{})
		must(t, err)
		w.declare("app", module("2"))
		equal(t, "the destroy and the reader's plan, which start at once", len(w.takePlans()), 2)
	})
}

func TestAReaderSaysWhyItWaitsForAFailedOwnerAndCanBeRunAnyway(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		w.appReadsNet()
		w.declareTogether(map[string]workspace.Spec{"app": module("2"), "net": sharedModule("2")})
		w.take(protocol.JobPlan, "net").finish(run.Result{Outcome: run.Failed, Terminal: true, Message: "no"})
		w.pass(time.Hour)
		w.wantWaiting("app", false, "run `furrow run app`")
		w.wantNoJob()
		must(t, w.requestRun("app", false))
		w.finishRun("app", readingState(planned(created), "net"))
		w.wantPhase("app", workspace.Ready)
	})
}

func TestCyclesOfRemoteStateHoldNobodyUp(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		w.appReadsNet()
		w.declare("net", sharedModule("2"))
		w.finishRun("net", readingState(planned(created), "app"))
		w.declareTogether(map[string]workspace.Spec{"app": sharedModule("3"), "net": sharedModule("3")})
		plans := w.takePlans()
		equal(t, "the plans that start at once", len(plans), 2)
		for name, other := range map[string]string{"app": "net", "net": "app"} {
			plans[name].finish(readingState(planned(created), other))
			w.take(protocol.JobApply, name).apply()
		}

		// A declared edge wins over an inferred one, and is not refused for closing the cycle.
		after := sharedModule("4")
		after.DependsOn = []string{"app"}
		w.declareTogether(map[string]workspace.Spec{"app": sharedModule("4"), "net": after})
		w.finishRun("app", readingState(planned(created), "net"))
		w.finishRun("net", readingState(planned(created), "app"))
		w.wantNoJob()
	})
}

func TestACycleThatClosesBehindAWaitingReaderEndsItsWait(t *testing.T) {
	eachWorld(t, func(_ *testing.T, w *world) {
		w.appReadsNet()
		w.declareTogether(map[string]workspace.Spec{"app": module("2"), "net": sharedModule("2")})
		after := sharedModule("3")
		after.DependsOn = []string{"app"}
		w.declare("net", after)
		w.pass(time.Minute)
		w.finishRun("app", readingState(planned(created), "net"))
		w.finishRun("net", planned(created))
	})
}

func TestAPlanThatRevealsItsUpstreamIsMadeAgainAfterIt(t *testing.T) {
	failed := run.Result{Outcome: run.Failed, Terminal: true, Message: "Unsupported attribute"}
	for name, res := range map[string]run.Result{"succeeds": planned(created), "fails": failed} {
		for _, ownerFirst := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s, owner first %t", name, ownerFirst), func(t *testing.T) {
				eachWorld(t, func(_ *testing.T, w *world) {
					w.declareTogether(map[string]workspace.Spec{"app": module("1"), "net": sharedModule("1")})
					plans := w.takePlans()
					if !ownerFirst {
						plans["app"].finish(readingState(res, "net"))
						w.wantWaiting("app", true, "Waiting for workspace net")
					}
					w.pass(time.Second)
					plans["net"].finish(planned(created))
					w.take(protocol.JobApply, "net").apply()
					if ownerFirst {
						plans["app"].finish(readingState(res, "net"))
					}
					w.pass(0)
					// The second plan was made in its turn, so its failure stands.
					w.take(protocol.JobPlan, "app").finish(readingState(failed, "net"))
					w.pass(time.Hour)
					w.wantPhase("app", workspace.Failed)
					w.wantNoJob()
				})
			})
		}
	}
}

func TestAnOwnBackendIsMatchedByLocationWhicheverArrivesFirst(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		w.declare("app", module("1"))
		w.finishRun("app", readingStateAt(t, planned(created), "net", ""))
		w.declare("blue", module("1"))
		w.finishRun("blue", readingStateAt(t, planned(created), "net", "blue"))
		equal(t, "whose state app reads before net arrives", len(w.status("app").ReadsStateOf), 0)

		w.declare("net", module("1"))
		w.take(protocol.JobPlan, "net").finish(plannedOn(t, "net", nil, created))
		equal(t, "whose state app reads", fmt.Sprint(w.status("app").ReadsStateOf), "[net]")
		equal(t, "whose state a reader of another CLI workspace reads", len(w.status("blue").ReadsStateOf), 0)
		applying := w.take(protocol.JobApply, "net")
		w.declare("app", module("2"))
		w.wantWaiting("app", true, "Waiting for workspace net")
		applying.finish(run.Result{Outcome: run.Succeeded, State: ownState(1, "x")})
		w.pass(0)
		w.take(protocol.JobPlan, "app")
	})
}

func TestASpeculativePlanTeachesNoRemoteState(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		w.converge("net", sharedModule("1"))
		w.converge("app", module("1"))
		w.upload("app", lifecycle.RunRequest{PlanOnly: true})
		w.take(protocol.JobPlan, "app").finish(readingState(planned(created), "net"))
		equal(t, "whose state app reads", len(w.status("app").ReadsStateOf), 0)
	})
}

func TestAStateThatIsNotSharedOrdersNothing(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		w.declareTogether(map[string]workspace.Spec{"app": module("1"), "vault": module("1")})
		w.takePlans()["app"].finish(readingState(run.Result{Outcome: run.Failed, Terminal: true, Message: "no"}, "vault"))
		equal(t, "whose state app reads", len(w.wantPhase("app", workspace.Failed).ReadsStateOf), 0)
	})
}

func TestAnInferredUpstreamIsNamedOnlyToThoseWhoMayReadIt(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		ctx, reader := t.Context(), w.teamCaller("readers", access.LevelRead, "shop")
		w.converge("vault", sharedModule("1"))
		w.declare("app", workspace.Spec{Project: "shop", Module: "# 1"})
		w.finishRun("app", readingState(planned(created), "vault"))
		w.declareTogether(map[string]workspace.Spec{"app": {Project: "shop", Module: "# 2"}, "vault": sharedModule("2")})

		for caller, named := range map[*access.Caller]bool{&admin: true, &reader: false} {
			ws, err := w.Views.Workspaces().Get(ctx, *caller, org, "app")
			must(t, err)
			graph, err := w.Views.Graph(ctx, *caller, org)
			must(t, err)
			around, err := w.Views.GraphAround(ctx, *caller, ref("app"), 10)
			must(t, err)
			for what, shown := range map[string]string{
				"the message": ws.Status.Message, "the status": fmt.Sprint(ws.Status.ReadsStateOf, ws.Status.BlockedBy),
				"the graph": fmt.Sprint(graph.Workspaces[0]), "the graph around it": fmt.Sprint(around),
			} {
				equal(t, "whether "+what+" names vault to "+caller.Name, strings.Contains(shown, "vault"), named)
			}
			equal(t, "whether the message says why", strings.Contains(ws.Status.Message, stateAddress), true)
		}
	})
}
