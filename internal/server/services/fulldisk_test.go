package services_test

import (
	"bytes"
	"encoding/json"
	"regexp"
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
			health, err := w.Operations.Health(t.Context(), admin)
			must(t, err)
			equal(t, "whether health names the worker", strings.Join(health.Pools[0].FullDisks, " ") == "w1", want)
			equal(t, "whether the status does", strings.Contains(w.status("app").Message, "disk of worker w1 is full"), want)
		}
		must(t, w.Operations.ReportFullDisk(t.Context(), admin, protocol.FullDiskReport{Worker: "w1"}))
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
		_, err := w.Documents.Delete(t.Context(), admin, org, protocol.KindWorkspace, "failed", protocol.DeleteRequest{})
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

func TestRecoveryOffersTheStateThatSurvives(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		ctx := t.Context()
		raw := stateWith(1, "a=1")
		holdWithState := func(apply *job) (offer, versionID string) {
			must(t, w.Dispatch.Upload(ctx, apply.lease, protocol.ErroredState, bytes.NewReader(raw)))
			apply.finish(run.Result{Outcome: run.Lost, Message: "full"})
			recovery, err := w.States.Recovery(ctx, admin, ref(apply.Run.WorkspaceName))
			must(t, err)
			return recovery.Reason, regexp.MustCompile(`sv-\w+`).FindString(recovery.Reason)
		}
		offer, id := holdWithState(w.applyInOwnBackend("own", "a"))
		equal(t, "whether it says how to pull",
			strings.Contains(offer, "furrow state pull own --version "+id+" > errored.tfstate"), true)
		pulled, err := w.States.PullState(ctx, admin, ref("own"), id)
		must(t, err)
		equal(t, "what it prints", string(pulled), string(raw))

		w.declare("hosted", module("a"))
		w.take(protocol.JobPlan, "hosted").finish(planned(created))
		offer, id = holdWithState(w.take(protocol.JobApply, "hosted"))
		commands := "furrow pause hosted\n  furrow recover hosted --release\n  furrow state rollback hosted " + id +
			"\n  furrow resume hosted"
		equal(t, "whether it has the commands", strings.HasSuffix(offer, commands), true)
		for _, action := range []protocol.WorkspaceAction{protocol.Pause, protocol.Release} {
			_, err := w.Workspaces.Act(ctx, admin, ref("hosted"), action)
			must(t, err)
		}
		_, err = w.States.Rollback(ctx, admin, ref("hosted"), id)
		must(t, err)
		equal(t, "the resources after them", w.status("hosted").State.Resources, 1)
		w.act("hosted", protocol.Resume)
		w.take(protocol.JobPlan, "hosted").finish(planned(created))
		equal(t, "whether that counts as going back", w.status("hosted").Reason == "StateWentBack", false)
	})
}
