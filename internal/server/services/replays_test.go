package services_test

import (
	"bytes"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"

	"furrow/internal/core/fault"
	"furrow/internal/core/ptr"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
)

var differs = run.Result{Outcome: run.Succeeded, Miss: &run.Miss{Reason: run.AnswerDiffers, Detail: "data.x.token"}}

// trace does the plan of a check, which leaves its own ID as its trace, and requires the reason for it.
func (w *world) trace(why run.MissReason, changes ...run.Change) string {
	w.t.Helper()
	j := w.take(protocol.JobPlan, "a")
	if j.Run.Trace {
		must(w.t, w.Dispatch.Upload(w.t.Context(), j.lease, protocol.Trace, bytes.NewReader([]byte(j.Run.RunID))))
	}
	j.finish(planned(changes...))
	equal(w.t, "the reason for the plan", ptr.Deref(w.status("a").Sync.Why, run.Miss{}).Reason, why)
	return j.Run.RunID
}

// replay claims a replay, and requires that it is given the trace.
func (w *world) replay(trace string) *job {
	w.t.Helper()
	j := w.claim(protocol.JobReplay, "a")
	got, err := w.Dispatch.Download(w.t.Context(), j.lease, protocol.Trace)
	must(w.t, err)
	stored, err := io.ReadAll(got)
	must(w.t, err)
	equal(w.t, "the trace", string(stored), trace)
	return j
}

func (w *world) traced(spec workspace.Spec) string {
	w.t.Helper()
	w.converge("a", spec)
	w.pass(time.Minute)
	return w.trace(run.NoTrace)
}

func repairing() workspace.Spec {
	spec := synced("1m")
	spec.Sync.Policy = workspace.ApplyOnly
	return spec
}

func TestAReplayGivesItsTracesVerdictAndAMissGivesAPlan(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		trace := w.traced(synced("1m"))
		w.pass(time.Minute)
		w.replay(trace).finish(succeeded)
		equal(t, "the method", w.wantPhase("a", workspace.Ready).Sync.Method, workspace.ByReplay)
		w.wantNoJob()

		w.pass(time.Minute)
		w.replay(trace).finish(differs)
		equal(t, "the checks so far", len(w.status("a").Sync.History), 2)
		trace = w.trace(run.AnswerDiffers, created)
		w.pass(time.Minute)
		w.replay(trace).finish(succeeded)
		equal(t, "the drift that the replay kept",
			w.wantPhase("a", workspace.Drifted).Drift.Changes[0].Address, created.Address)
		equal(t, "the replays counted", testutil.ToFloat64(w.Counters.Checks.WithLabelValues("replay", "drifted")), 1)

		w.pass(time.Minute)
		lost := w.replay(trace)
		w.silence(leaseTime + time.Second)
		refused(t, "a lapsed replay's result", w.Dispatch.Finish(t.Context(), lost.lease, succeeded), fault.LeaseLost)
		w.trace(run.ReplayFailed)
	})
}

func TestAnyApplyAndNewCredentialsDropTheTrace(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		trace := w.traced(repairing())
		w.pass(time.Minute)
		w.replay(trace).finish(differs)
		w.trace(run.AnswerDiffers, created)
		w.take(protocol.JobPlan, "a").finish(planned(created))
		// This repair leaves the state as it was.
		w.take(protocol.JobApply, "a").finish(succeeded)
		w.pass(time.Minute)
		trace = w.trace(run.NoTrace)

		w.pass(time.Minute)
		overtaken := w.replay(trace)
		edited := repairing()
		edited.Module, edited.Policy, edited.Sync.Policy = "# new", workspace.FullControl, workspace.Observe
		w.converge("a", edited)
		refused(t, "the result of a replay from before an apply",
			w.Dispatch.Finish(t.Context(), overtaken.lease, succeeded), fault.LeaseLost)
		w.trace(run.NoTrace)

		// Under create-only, new credentials start no run.
		edited.Policy, edited.Profiles = workspace.CreateOnly, []string{"p"}
		profile := protocol.Profile{
			Header: header(protocol.KindProfile, "p"),
			Spec:   workspace.Profile{Env: map[string]string{"AWS_REGION": "other"}},
		}
		must(t, w.tryApply(protocol.Documents{
			Profiles:   []protocol.Profile{profile},
			Workspaces: []protocol.Workspace{document("a", edited)},
		}))
		w.pass(time.Minute)
		w.trace(run.InputsChanged)
	})
}

func TestDriftThatOnlyThePeriodicPlanFindsSwitchesReplayOff(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		old := w.traced(synced("1m"))
		w.pass(time.Hour)
		fresh := w.trace(run.Periodic, created)
		w.replay(old).finish(differs)
		w.pass(time.Minute)
		w.replay(fresh).finish(succeeded)

		w.declare("a", repairing())
		w.replay(fresh).finish(differs)
		old = w.trace(run.AnswerDiffers)
		w.pass(time.Hour)
		w.trace(run.Periodic, created)
		audit := w.replay(old)
		w.wantNoJob() // The repair waits for the audit.
		audit.finish(succeeded)
		equal(t, "the blind spots counted", testutil.ToFloat64(w.Counters.BlindSpots), 1)
		w.take(protocol.JobPlan, "a").finish(planned(created))
		w.take(protocol.JobApply, "a").apply()
		for range 2 {
			w.pass(time.Minute)
			w.trace(run.Distrusted)
		}
	})
}

func TestReplaysThatNeverMatchBackOffAndNameTheCause(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		trace := w.traced(synced("1m"))
		for _, step := range strings.Split("miss miss miss rest rest miss rest rest rest rest miss", " ") {
			w.pass(time.Minute)
			if step == "rest" {
				trace = w.trace(run.NeverMatches)
			} else {
				w.replay(trace).finish(differs)
				trace = w.trace(run.AnswerDiffers)
			}
			equal(t, "the cause", w.status("a").Sync.Why.Detail, differs.Miss.Detail)
		}
	})
}

func TestAReplayWaitsAMomentForTheWorkerThatIsWarm(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		w.traced(synced("1m"))
		claims := func(name string) *protocol.Job {
			claimed, err := w.Dispatch.Claim(t.Context(), worker, protocol.ClaimRequest{
				Protocol: protocol.WorkerProtocol,
				Worker:   name,
				Checks:   true,
			})
			must(t, err)
			return claimed
		}
		w.pass(time.Minute)
		equal(t, "a cold worker's job", claims("w2"), nil)
		w.pass(2 * time.Second)
		w.hold(claims("w2")).finish(succeeded)
		w.pass(time.Minute)
		equal(t, "the job of the worker that was warm before", claims("w1"), nil)
		equal(t, "the warm worker's job", claims("w2").Kind, protocol.JobReplay)
	})
}

func TestAnObservedWorkspacesChecksUpgradeNothing(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		spec := synced("1m")
		spec.Policy = workspace.Observe
		w.declare("a", spec)
		first := planned()
		first.LockFile, first.Engine.Binary, first.Engine.Version = "# locked", "tofu", "1.11.5"
		w.take(protocol.JobPlan, "a").finish(first)
		w.pass(time.Minute)
		in := w.takeCheck("a").Run.Inputs
		equal(t, "the check's lock file and engine", in.LockFile+in.Engine.Version, "# locked1.11.5")
	})
}
