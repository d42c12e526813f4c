package services_test

import (
	"testing"
	"time"

	"furrow/internal/core/fault"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
)

var scriptFailure = run.Result{Outcome: run.Failed, Message: "local-exec provisioner error", ScriptFailed: true}

// failApply does the next plan, and fails its apply.
func (w *world) failApply(name string, failure run.Result) {
	w.t.Helper()
	w.take(protocol.JobPlan, name).finish(planned(created))
	w.take(protocol.JobApply, name).finish(failure)
}

// rotateKey gives the profile "cloud", and the Secret "db", a new value.
func (w *world) rotateKey(value string) {
	w.t.Helper()
	must(w.t, w.tryApply(protocol.Documents{
		Profiles: []protocol.Profile{{
			Header: header(protocol.KindProfile, "cloud"),
			Spec:   workspace.Profile{Env: map[string]string{"API_TOKEN": value}},
		}},
		Secrets: []protocol.Secret{{
			Header: header(protocol.KindSecret, "db"),
			Spec:   workspace.Secret{Data: map[string]string{"password": value}},
		}},
	}))
	w.pass(0)
}

func (w *world) askRetry(name string) {
	w.t.Helper()
	_, err := w.Workspaces.Act(w.t.Context(), admin, ref(name), protocol.Retry)
	must(w.t, err)
}

func (w *world) askDelete(name string) {
	w.t.Helper()
	_, err := w.Documents.Delete(w.t.Context(), admin, org, protocol.KindWorkspace, name, protocol.DeleteRequest{})
	must(w.t, err)
}

func (w *world) tryCancelDelete(name string) error {
	_, err := w.Documents.CancelDelete(w.t.Context(), admin, org, protocol.KindWorkspace, name)
	return err
}

func TestARetryWithNoEffectStartsNothingLater(t *testing.T) {
	eachWorld(t, func(_ *testing.T, w *world) {
		w.declare("a", workspace.Spec{Module: "#"})
		w.failApply("a", scriptFailure)
		w.noEffect("a", protocol.Pause)
		w.wantTexts(w.noEffect("a", protocol.Retry), []string{"furrow resume a"})
		w.noEffect("a", protocol.Resume)
		w.pass(time.Hour)
		w.wantNoJob()
		w.wantReason("a", "ScriptFailed")

		w.askRetry("a")
		w.take(protocol.JobPlan, "a")
	})
}

func TestAFailedScriptComesBackOnlyWhenAskedFor(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		w.rotateKey("first-key")
		spec := workspace.Spec{
			Module:   "#",
			Profiles: []string{"cloud"},
			VarsFrom: map[string]workspace.Ref{"p": {Secret: "db", Key: "password"}},
		}
		w.declare("a", spec)
		w.failApply("a", run.Result{Outcome: run.Failed, Message: "InternalError"})
		w.pass(time.Minute)
		w.failApply("a", scriptFailure)

		w = w.restart()
		w.rotateKey("second-key")
		spec.Approval = workspace.ApproveAuto
		w.declare("a", spec)
		w.pass(time.Hour)
		w.wantNoJob()
		w.wantReason("a", "ScriptFailed")

		w.askRetry("a")
		w.failApply("a", scriptFailure)
		spec.Retry = &workspace.Retry{MaxAttempts: 2}
		w.declare("a", spec)
		w.failApply("a", scriptFailure)
		w.pass(time.Hour)
		w.wantNoJob()

		spec.Module, spec.Retry = "# mended", nil
		w.converge("a", spec)
		w.askDelete("a")
		w.failApply("a", scriptFailure)
		w.rotateKey("third-key")
		w.pass(time.Hour)
		w.wantNoJob()
		w.askRetry("a")
		equal(t, "whether the retry destroys", w.take(protocol.JobPlan, "a").Run.Options.Destroy, true)
	})
}

func TestARepairWhoseScriptFailedIsNotRepeated(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		w.rotateKey("first-key")
		spec := synced("1m", "cloud")
		spec.Sync.Policy = "apply"
		w.converge("a", spec)
		w.pass(2 * time.Minute)
		w.takeCheck("a").finish(planned(created))
		w.failApply("a", scriptFailure)

		// An edit lets stopped repairs resume.
		spec.Approval = workspace.ApproveAuto
		w.declare("a", spec)
		w.take(protocol.JobPlan, "a").finish(planned(created))
		w.wantNoJob()
		w.wantReason("a", "RepairStopped")
		w.rotateKey("second-key")
		w.wantNoJob()
		w.wantReason("a", "ScriptFailed")

		w.askRetry("a")
		equal(t, "the mode of the retry", w.take(protocol.JobPlan, "a").Run.Mode, run.Writing)
	})
}

func TestCallingOffADeleteStartsNothingThatHadStopped(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		w.converge("a", module("one"))
		w.declare("a", module("two"))
		must(t, w.Runs.ActOnRun(t.Context(), admin, w.status("a").Run.ID, protocol.Cancel))
		w.askDelete("a")
		must(t, w.tryCancelDelete("a"))
		w.wantNoJob()
		w.wantReason("a", "Declined")

		w.askDelete("a")
		w.take(protocol.JobPlan, "a").finish(planned(created))
		destroy := w.take(protocol.JobApply, "a")
		refused(t, "calling off a running destroy", w.tryCancelDelete("a"), fault.Conflict)
		destroy.finish(run.Result{Outcome: run.Failed, Message: "InternalError"})
		must(t, w.tryCancelDelete("a"))
		equal(t, "whether the next run destroys", w.take(protocol.JobPlan, "a").Run.Options.Destroy, false)
	})
}

func TestADestroyWaitsIfNewerCodeMayProtectWhatItDestroys(t *testing.T) {
	eachWorld(t, func(_ *testing.T, w *world) {
		w.converge("a", module("one"))
		w.declare("a", module("two"))
		w.askDelete("a")
		result := planned(run.Change{Address: "module.m.x.a", Action: run.Delete})
		result.Evidence = &run.Evidence{Protected: []run.Protection{{Address: "module.m", Rule: run.MayProtect}}}
		w.take(protocol.JobPlan, "a").finish(result)
		w.wantNoJob()
		w.wantReason("a", "MayBeProtected")
	})
}
