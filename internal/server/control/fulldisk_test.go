package control_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"furrow/internal/core/run"
	"furrow/internal/core/state"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
)

func TestAWorkersFullDiskShowsForAsLongAsItIsReported(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		w.declare("app", module("a"))
		shown := func(want bool) {
			t.Helper()
			health, err := w.Health(t.Context(), admin)
			must(t, err)
			equal(t, "whether health names the worker", strings.Join(health.Pools[0].FullDisks, " ") == "w1", want)
			equal(t, "whether the status does", strings.Contains(w.status("app").Message, "disk of worker w1 is full"), want)
		}
		must(t, w.ReportFullDisk(t.Context(), admin, protocol.FullDiskReport{Worker: "w1"}))
		shown(true)
		w.pass(5 * time.Second)
		shown(false)
	})
}

// applyInOwnBackend declares a version of a workspace that keeps its state in a bucket, and starts its apply.
func (w *world) applyInOwnBackend(name, version string) *job {
	w.t.Helper()
	profile := protocol.Profile{Header: header(protocol.KindProfile, "bucket")}
	must(w.t, json.Unmarshal([]byte(`{"backend": {"gcs": {"bucket": "states"}}}`), &profile.Spec))
	must(w.t, w.tryApply(protocol.Documents{Profiles: []protocol.Profile{profile}}))
	spec := module(version)
	spec.Profiles = []string{"bucket"}
	w.declare(name, spec)
	w.take(protocol.JobPlan, name).finish(planned(created))
	return w.take(protocol.JobApply, name)
}

func TestAnApplyThatReadsBackNoStateIsNotBelieved(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		none := &state.Summary{}
		w.applyInOwnBackend("first", "a").finish(run.Result{Outcome: run.Succeeded, State: none})
		w.wantPhase("first", workspace.Held)

		w.applyInOwnBackend("failed", "a").finish(run.Result{Outcome: run.Failed, Terminal: true, Message: "no", State: none})
		_, err := w.Delete(t.Context(), admin, org, protocol.KindWorkspace, "failed", false)
		must(t, err)
		destroy := w.take(protocol.JobPlan, "failed")
		equal(t, "whether the delete plans a destroy", destroy.Run.Options.Destroy, true)

		made, err := state.Parse(stateWith(1, "a=1"))
		must(t, err)
		w.applyInOwnBackend("later", "a").finish(run.Result{Outcome: run.Succeeded, State: &made})
		second := w.applyInOwnBackend("later", "b")
		second.finish(run.Result{Outcome: run.Succeeded, State: none})
		equal(t, "the run's status", w.run(second.Run.RunID).Status, run.Errored)
		equal(t, "the resources that are known", w.status("later").State.Resources, 1)
	})
}
