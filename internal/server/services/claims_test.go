package services_test

import (
	"bytes"
	"crypto/rand"
	"testing"
	"time"

	"furrow/internal/core/fault"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
)

func TestANewCapHoldsBackChecksThatAreQueuedAlready(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		w.limitChecks("account", workspace.CheckLimits{})
		w.fleet("capped", 4, synced("1h", "account"))
		w.pass(time.Hour)
		equal(t, "the first job", w.mustClaim(protocol.ClaimRequest{Protocol: protocol.WorkerProtocol}).Check, true)
		w.limitChecks("account", workspace.CheckLimits{MaxConcurrent: 2})
		equal(t, "the checks beside the one that runs", len(claimAll(w)), 1)
	})
}

func (w *world) mustClaim(req protocol.ClaimRequest) *job {
	w.t.Helper()
	req.Worker, req.Checks = "w1", true
	claimed, err := w.Dispatch.Claim(w.t.Context(), worker, req)
	must(w.t, err)
	if claimed == nil {
		w.t.Fatal("there is no job")
	}
	return w.hold(claimed)
}

func TestOnlyASmallTraceComesWithItsJob(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		w.converge("a", synced("1m"))
		for _, c := range []struct{ size, sent int }{{100, 100}, {100 << 10, 0}} {
			trace := make([]byte, c.size)
			rand.Read(trace)
			_, err := w.Workspaces.StartSync(t.Context(), admin, ref("a"), true)
			must(t, err)
			plan := w.take(protocol.JobPlan, "a")
			must(t, w.Dispatch.Upload(t.Context(), plan.lease, protocol.Trace, bytes.NewReader(trace)))
			plan.finish(planned())
			w.pass(time.Minute)
			j := w.mustClaim(protocol.ClaimRequest{Protocol: protocol.WorkerProtocol})
			equal(t, "the trace in the job", string(j.Replay.Trace), string(trace[:c.sent]))
			j.finish(succeeded)
		}
	})
}

// Another server's jobs come as one wake-up, however many they are.
func TestAWorkerThatMayLeaveAJobBehindWakesAnother(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		wakes := func(claim func()) bool {
			idle, stop := w.store.WatchJobs(worker.Pool, "idle")
			defer stop()
			claim()
			return len(idle) > 0
		}
		w.converge("checked", synced("1m"))
		w.pass(time.Minute)
		equal(t, "whether a scheduled check wakes another", wakes(func() { w.claim(protocol.JobPlan, "checked") }), false)
		equal(t, "whether an empty queue does", wakes(w.wantNoJob), false)

		w.declare("a", module("a"))
		revoked := worker
		revoked.TokenID = "at-gone"
		equal(t, "whether a refused claim does", wakes(func() {
			_, err := w.Dispatch.Claim(
				t.Context(), revoked, protocol.ClaimRequest{Protocol: protocol.WorkerProtocol, Worker: "w2"},
			)
			refused(t, "a claim with a revoked token", err, fault.Unauthenticated)
		}), true)
		equal(t, "whether a run does", wakes(func() { w.claim(protocol.JobPlan, "a") }), true)
	})
}
