package services_test

import (
	"strings"
	"testing"

	"furrow/internal/core/backend"
	"furrow/internal/core/fault"
	"furrow/internal/core/run"
	"furrow/internal/core/state"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
)

func (w *world) declareBucket() {
	w.t.Helper()
	profile := workspace.Profile{Backend: &backend.Config{S3: &backend.S3{Bucket: "states"}}}
	must(w.t, w.tryApply(protocol.Documents{
		Profiles: []protocol.Profile{{Header: header(protocol.KindProfile, "bucket"), Spec: profile}},
	}))
}

func inBucket(key string) workspace.Spec {
	return workspace.Spec{Module: "# 1", Profiles: []string{"bucket"}, StateKey: key}
}

func ownState(serial int64, out string) *state.Summary {
	return &state.Summary{
		Lineage: "theirs", Serial: serial,
		Resources: []state.Resource{{Address: "a.b", Block: "a.b"}}, Outputs: state.Outputs{"o": {Value: quoted(out)}},
	}
}

// plannedOn is the result of a plan that found the state under a key of the module's s3 backend.
func plannedOn(t *testing.T, key string, found *state.Summary, changes ...run.Change) run.Result {
	t.Helper()
	target, err := backend.Recorded("s3", []byte(`{"bucket":"states","key":"`+key+`"}`), "", nil)
	must(t, err)
	res := planned(changes...)
	res.Backend, res.State = &target, found
	return res
}

func TestAMigrationReservesItsDestination(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		w.declareBucket()
		w.converge("a", module("1"))
		w.declare("a", inBucket("k"))
		_, err := w.States.Migrate(t.Context(), admin, ref("a"), protocol.MigrateRequest{})
		must(t, err)
		err = w.tryDeclare("b", inBucket("k"))
		if err == nil || !strings.Contains(err.Error(), "Workspace a already keeps") {
			t.Fatalf("taking the destination: %v", err)
		}
		w.take(protocol.JobMigrate, "a").finish(run.Result{Outcome: run.Failed, Message: "no"})
		w.declare("b", inBucket("k"))
	})
}

func TestAMigrationAfterARestoreMustBeAskedForKnowingly(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		w.declareBucket()
		w.converge("a", module("1"))
		w.declare("a", inBucket("k"))
		other := w.restored()
		_, err := other.States.Migrate(t.Context(), admin, ref("a"), protocol.MigrateRequest{Accept: true})
		refused(t, "a migration", err, fault.Conflict)
		equal(t, "whether the refusal names the flag", strings.Contains(err.Error(), "--despite-restore"), true)
		_, err = other.States.Migrate(t.Context(), admin, ref("a"), protocol.MigrateRequest{DespiteRestore: true})
		must(t, err)
	})
}

func TestOnlyNewNativeWorkspacesLookAtTheModulesBackend(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		looks := func(name string, spec workspace.Spec) bool {
			w.declare(name, spec)
			return w.take(protocol.JobPlan, name).Run.Inputs.Backend.Lookup != nil
		}
		equal(t, "whether a native workspace looks", looks("native", module("1")), true)
		must(t, w.tryApply(protocol.Documents{
			Workspaces: []protocol.Workspace{document("claim", module("1"))},
			Translated: []string{"claim"},
		}))
		equal(t, "whether a claim looks", w.take(protocol.JobPlan, "claim").Run.Inputs.Backend.Lookup != nil, false)
		w.converge("hosted", module("1"))
		equal(t, "whether one with hosted state looks", looks("hosted", module("2")), false)
	})
}

func TestAWrongKeyCanBeCorrectedUntilTheFirstApply(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		observed := func(text string) workspace.Spec {
			return workspace.Spec{Module: "# " + text, Policy: workspace.Observe}
		}
		w.declare("a", observed("1"))
		w.take(protocol.JobPlan, "a").finish(plannedOn(t, "wrong", ownState(3, "wrong")))
		w.declare("a", observed("2"))
		w.take(protocol.JobPlan, "a").finish(plannedOn(t, "right", ownState(1, "right")))
		status := w.wantPhase("a", workspace.Ready)
		equal(t, "the location", status.State.Location, "s3://states/right")
		equal(t, "the output", string(status.Outputs["o"]), `"right"`)

		w.declare("b", observed("1"))
		w.take(protocol.JobPlan, "b").finish(plannedOn(t, "right", ownState(1, "right")))
		equal(t, "the reason of a second workspace there", w.status("b").Reason, "StateShared")
		w.declare("b", observed("2"))
		w.take(protocol.JobPlan, "b").finish(plannedOn(t, "wrong", ownState(3, "wrong")))
		w.wantPhase("b", workspace.Ready)
	})
}

func TestACheckThatNoticesAWriteEndsTheWaitingPlan(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		w.declare("a", module("1"))
		w.take(protocol.JobPlan, "a").finish(plannedOn(t, "k", ownState(1, "one")))
		w.take(protocol.JobApply, "a").finish(run.Result{Outcome: run.Succeeded, State: ownState(1, "one")})
		w.declare("a", workspace.Spec{Module: "# 2", Approval: workspace.ApproveManual})
		w.take(protocol.JobPlan, "a").finish(plannedOn(t, "k", ownState(1, "one"), created))
		waiting := w.wantPhase("a", workspace.NeedsApproval).Run.ID

		_, err := w.Workspaces.StartSync(t.Context(), admin, ref("a"), false)
		must(t, err)
		check := w.take(protocol.JobPlan, "a")
		equal(t, "the check's backend", check.Run.Inputs.Backend.Location, "s3://states/k")
		res := planned()
		res.State = ownState(2, "theirs")
		check.finish(res)
		equal(t, "the waiting plan", w.run(waiting).Status, run.Discarded)
		equal(t, "the output", string(w.status("a").Outputs["o"]), `"theirs"`)
		w.take(protocol.JobPlan, "a")
	})
}
