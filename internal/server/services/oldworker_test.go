package services_test

import (
	"strings"
	"testing"

	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
)

func TestAWorkerOfTheFirstReleaseHandsInWhatItHoldsAndGetsNothingMore(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		w.declare("applying", module("1"))
		w.take(protocol.JobPlan, "applying").finish(planned(created))
		held := w.take(protocol.JobApply, "applying")
		w.declare("new", module("2"))

		// That release names no protocol.
		claimed, err := w.Dispatch.Claim(t.Context(), worker, protocol.ClaimRequest{Worker: "w1", Checks: true})
		must(t, err)
		equal(t, "the old worker's job", claimed, nil)
		held.apply()
		w.wantPhase("applying", workspace.Ready)

		status := w.status("new")
		equal(t, "why the new workspace waits", status.Reason, "NoWorker")
		equal(t, "whether it advises an upgrade", strings.Contains(status.Message, "upgrade"), true)
		workers, err := w.Pools.Workers(t.Context(), admin, org)
		must(t, err)
		equal(t, "whether the worker is listed as outdated", workers[0].Outdated, true)
		w.take(protocol.JobPlan, "new")
	})
}
