package services_test

import (
	"encoding/json"
	"slices"
	"testing"
	"time"

	"furrow/internal/core/fault"
	"furrow/internal/core/run"
	"furrow/internal/core/state"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/lifecycle"
)

var autoApply = lifecycle.RunRequest{AutoApply: new(true)}

// cliDriven makes a workspace that repairs drift, and applies it as the stock CLI would.
func (w *world) cliDriven(name string, spec workspace.Spec) {
	w.t.Helper()
	spec.Sync = &workspace.Sync{Enabled: new(true), Policy: workspace.ApplyOnly}
	w.declare(name, spec)
	w.upload(name, autoApply)
	w.take(protocol.JobPlan, name).finish(planned(created))
	w.take(protocol.JobApply, name).apply()
}

func (w *world) push(name string, serial int64, out string) {
	w.t.Helper()
	raw := stateFile(serial, out)
	_, err := w.States.CreateStateVersion(
		w.t.Context(), admin, ref(name), state.Version{Serial: serial, MD5: state.Checksum(raw)}, raw, false,
	)
	must(w.t, err)
}

func (w *world) setSecret(value string) {
	w.t.Helper()
	secret := protocol.Secret{
		Header: header(protocol.KindSecret, "s"),
		Spec:   workspace.Secret{Data: map[string]string{"k": value}},
	}
	must(w.t, w.tryApply(protocol.Documents{Secrets: []protocol.Secret{secret}}))
	w.pass(0)
}

var fromSecret = map[string]workspace.Ref{"v": {Secret: "s", Key: "k"}}

func TestAnApplyWithNoChangesIsWhatChecksAndRepairsThenUse(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		w.cliDriven("a", workspace.Spec{})
		w.upload("a", autoApply)
		w.take(protocol.JobPlan, "a").finish(planned(created))
		w.take(protocol.JobApply, "a").finish(run.Result{Outcome: run.Failed})
		_, err := w.Workspaces.Act(t.Context(), admin, ref("a"), protocol.Retry)
		must(t, err)
		w.wantPhase("a", workspace.Failed)

		w.upload("a", lifecycle.RunRequest{AutoApply: new(true), Variables: map[string]string{"protected": "true"}})
		w.take(protocol.JobPlan, "a").finish(planned())
		equal(t, "the outputs", len(w.wantPhase("a", workspace.Ready).Outputs), 1)
		w.pass(time.Minute)
		w.takeCheck("a").finish(planned(created))
		equal(t, "the repair's variable", string(w.take(protocol.JobPlan, "a").Run.Inputs.Vars["protected"]), "true")
	})
}

func TestARepairDoesNotUndoWhatWasDoneUnderALock(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		w.cliDriven("a", workspace.Spec{})
		_, err := w.Workspaces.Lock(t.Context(), admin, ref("a"))
		must(t, err)
		w.pass(time.Minute)
		w.takeCheck("a").finish(planned(created))
		repair := w.status("a").Run
		equal(t, "the repair's status", repair.Status, run.Pending)
		w.push("a", 9, "imported")
		_, err = w.Workspaces.Unlock(t.Context(), admin, ref("a"), false)
		must(t, err)
		equal(t, "the repair's status", w.run(repair.ID).Status, run.Discarded)
		w.wantNoJob()
	})
}

func TestASavedPlanGoesStaleWithTheValuesThatFlowIntoIt(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		w.setSecret("first")
		w.cliDriven("a", workspace.Spec{VarsFrom: fromSecret})
		saved := w.upload("a", lifecycle.RunRequest{SavePlan: true})
		w.take(protocol.JobPlan, "a").finish(planned(created))
		w.setSecret("first")
		equal(t, "the plan's status", w.run(saved).Status, run.PlannedAndSaved)
		w.setSecret("second")
		refused(t, "applying it", w.Runs.ActOnRun(t.Context(), admin, saved, protocol.Approve), fault.Conflict)
	})
}

func TestASecretIsMaskedForAsLongAsTheStateHoldsIt(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		shown := func(name string) string { return string(w.status(name).Outputs["out"]) }
		masked := string(quoted(workspace.Masked))
		w.setSecret("hunter0")
		w.cliDriven("cli", workspace.Spec{VarsFrom: fromSecret})
		w.push("cli", 9, "pg://hunter0")
		equal(t, "an output after a state command", shown("cli"), masked)

		apply := func(out string) []string {
			plan := w.take(protocol.JobPlan, "a")
			plan.finish(planned(created))
			j := w.take(protocol.JobApply, "a")
			j.save(stateFile(w.status("a").State.Serial+1, out))
			j.finish(succeeded)
			return plan.Run.Inputs.Secrets
		}
		w.declare("a", workspace.Spec{Module: "#", VarsFrom: fromSecret})
		apply("hunter0")
		for _, rotated := range []string{"hunter1", "hunter2", "hunter3"} {
			w.setSecret(rotated)
			secrets := apply("hunter0")
			equal(t, "what the plan masks", len(secrets) == 2 && slices.Contains(secrets, "hunter0"), true)
			equal(t, "an output that ignores the change", shown("a"), masked)
		}
		w.declare("a", workspace.Spec{Module: "#", Vars: map[string]json.RawMessage{"v": quoted("hunter0")}})
		apply("hunter0")
		equal(t, "a value that is now given in the open", shown("a"), `"hunter0"`)
	})
}

func TestADeletedDefaultProfileStopsRunsAndStillServesADestroy(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		spec := workspace.Profile{DefaultFor: workspace.DefaultClass, Env: map[string]string{"ACCOUNT": "prod"}}
		must(t, w.tryApply(protocol.Documents{
			Profiles: []protocol.Profile{{Header: header(protocol.KindProfile, "p"), Spec: spec}},
		}))
		w.converge("a", module("a"))
		w.converge("b", module("b"))
		remove := func(kind protocol.Kind, name string) {
			_, err := w.Documents.Delete(t.Context(), admin, org, kind, name, protocol.DeleteRequest{})
			must(t, err)
			w.pass(0)
		}
		remove(protocol.KindProfile, "p")
		equal(t, "the reason", w.wantPhase("a", workspace.Waiting).Reason, "MissingProfile")
		w.wantNoJob()
		remove(protocol.KindWorkspace, "a")
		equal(t, "the destroy's account", w.take(protocol.JobPlan, "a").Run.Inputs.Env["ACCOUNT"], "prod")
		_, err := w.Workspaces.Act(t.Context(), admin, ref("b"), protocol.Retry)
		must(t, err)
		equal(t, "the account after a retry", w.take(protocol.JobPlan, "b").Run.Inputs.Env["ACCOUNT"], "")
	})
}

func TestAReleasedApplyCannotStartLate(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		w.declare("a", module("a"))
		w.take(protocol.JobPlan, "a").finish(planned(created))
		apply := w.take(protocol.JobApply, "a")
		w.silence(leaseTime + time.Second)
		_, err := w.Workspaces.Act(t.Context(), admin, ref("a"), protocol.Release)
		must(t, err)
		refused(t, "a repeated start", w.Dispatch.Start(t.Context(), apply.lease), fault.LeaseLost)
	})
}
