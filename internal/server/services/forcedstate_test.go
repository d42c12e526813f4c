package services_test

import (
	"testing"

	"furrow/internal/core/fault"
	"furrow/internal/core/state"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
)

// writeAsCLI writes a state as the stock CLIs do, which never say that they force it.
func (w *world) writeAsCLI(name string, serial int64, out string) error {
	raw := stateFile(serial, out)
	announced := state.Version{Serial: serial, Lineage: "l", MD5: state.Checksum(raw)}
	_, err := w.States.CreateStateVersion(w.t.Context(), admin, ref(name), announced, raw, true)
	return err
}

func TestAStaleWriteDoesNotPassForAForcedPushBesideAnotherJobsLock(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		w.declare("app", workspace.Spec{Execution: workspace.LocalExecution})
		must(t, w.writeAsCLI("app", 5, "first"))
		must(t, w.writeAsCLI("app", 6, "second"))
		_, err := w.Workspaces.Lock(t.Context(), admin, ref("app"))
		must(t, err)
		refused(t, "the write of an apply that began at serial 5", w.writeAsCLI("app", 6, "stale"), fault.Conflict)
		must(t, w.writeAsCLI("app", 6, "first"))
	})
}

func TestAfterARestoreTheFirstPlanWithChangesWaits(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		w.converge("app", module("1"))
		w.converge("orphan", module("2"))
		w.declare("local", workspace.Spec{Execution: workspace.LocalExecution})
		must(t, w.writeAsCLI("local", 1, "first"))

		w = w.restored()
		_, err := w.States.CurrentStateForCLI(t.Context(), admin, ref("local"))
		refused(t, "the state, for an apply with -lock=false", err, fault.Conflict)
		refused(t, "the write of such an apply", w.writeAsCLI("local", 2, "second"), fault.Conflict)
		refused(t, "a forced delete", w.Workspaces.Forget(t.Context(), admin, ref("local"), true), fault.Conflict)
		_, err = w.Documents.Delete(
			t.Context(), admin, org, protocol.KindWorkspace, "orphan", protocol.DeleteRequest{Orphan: true},
		)
		refused(t, "an orphaning", err, fault.Conflict)
		_, err = w.Documents.Delete(
			t.Context(), admin, org, protocol.KindWorkspace, "orphan",
			protocol.DeleteRequest{Orphan: true, DespiteRestore: true},
		)
		must(t, err)
		_, err = w.Operations.ResumeAll(t.Context(), admin, false)
		must(t, err)

		plan := func(name, code string) {
			w.declare(name, module(code))
			w.take(protocol.JobPlan, name).finish(planned(created))
		}
		plan("app", "3")
		waiting := w.wantPhase("app", workspace.NeedsApproval)
		equal(t, "why the plan waits", waiting.Reason, "Restored")
		must(t, w.Runs.ActOnRun(t.Context(), admin, waiting.Run.ID, protocol.Approve))
		w.take(protocol.JobApply, "app").apply()
		w.converge("app", module("4"))

		plan("lacked", "5")
		equal(t, "why a workspace that the backup lacked waits", w.status("lacked").Reason, "Restored")
		_, err = w.Operations.ResumeAll(t.Context(), admin, true)
		must(t, err)
		w.take(protocol.JobPlan, "lacked").finish(planned(created))
		w.take(protocol.JobApply, "lacked").apply()
		w.converge("new", module("6"))
	})
}
