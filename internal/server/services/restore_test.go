package services_test

import (
	"bytes"
	"path/filepath"
	"strings"
	"testing"

	"furrow/internal/core/fault"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/backup"
	"furrow/internal/server/lifecycle"
	"furrow/internal/server/store"
	"furrow/internal/testenv"
)

// restored returns a server on the other kind of database, restored from a backup of this one.
func (w *world) restored() *world {
	w.t.Helper()
	var file bytes.Buffer
	write, err := w.Operations.Backup(w.t.Context(), admin)
	must(w.t, err)
	must(w.t, write(&file))
	r, err := backup.NewReader(&file)
	must(w.t, err)
	address := filepath.Join(w.t.TempDir(), "furrow.db")
	if !store.IsPostgres(w.address) {
		address = testenv.Postgres(w.t)
	}
	must(w.t, store.Load(w.t.Context(), address, r.Schema, r.TakenAt, r.Batches(w.store.Keys())))
	other := (&world{t: w.t, address: address, elapsed: w.elapsed}).another()
	_, err = other.Operations.PauseIfRestored(w.t.Context())
	must(w.t, err)
	return other
}

func (w *world) act(name string, action protocol.WorkspaceAction) {
	w.t.Helper()
	_, err := w.Workspaces.Act(w.t.Context(), admin, ref(name), action)
	must(w.t, err)
}

func TestARestoredServerAppliesNothingUntilItIsResumed(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		w.converge("checked", synced("1m"))
		w.converge("paused", module("1"))
		w.act("paused", protocol.Pause)
		w.cliDriven("cli", workspace.Spec{})
		w.declare("planning", module("1"))
		planning := w.take(protocol.JobPlan, "planning")
		w.declare("waiting", workspace.Spec{Module: "#", Approval: workspace.ApproveManual})
		waiting := w.take(protocol.JobPlan, "waiting")
		waiting.finish(planned(created))
		w.declare("applying", module("1"))
		w.take(protocol.JobPlan, "applying").finish(planned(created))
		applying := w.take(protocol.JobApply, "applying")
		w.declare("approved", module("1"))
		w.take(protocol.JobPlan, "approved").finish(planned(created))

		w = w.restored()
		w.declare("later", module("1"))
		w.pass(leaseTime * 4)
		w.wantNoJob()
		for _, name := range []string{"checked", "cli", "planning", "waiting", "later"} {
			status := w.status(name)
			equal(t, name+" says that it is paused by a restore", status.Paused &&
				strings.Contains(status.Message, "restored from a backup"), true)
		}
		refused(t, "a plan from before", w.Dispatch.Finish(t.Context(), planning.lease, planned(created)), fault.LeaseLost)
		refused(t, "approving a plan from before",
			w.Runs.ActOnRun(t.Context(), admin, waiting.Run.RunID, protocol.Approve), fault.Conflict)
		_, err := w.Runs.CreateConfigVersion(t.Context(), admin, ref("cli"), run.ConfigVersion{})
		refused(t, "a person's apply", err, fault.Conflict)
		_, err = w.Documents.Delete(t.Context(), admin, org, protocol.KindWorkspace, "planning", protocol.DeleteRequest{})
		refused(t, "a delete", err, fault.Conflict)

		w.wantPhase("approved", workspace.Held)
		recovery, err := w.States.Recovery(t.Context(), admin, ref("approved"))
		must(t, err)
		equal(t, "what may exist", recovery.Suspects[0].Address, created.Address)
		w.hold(applying.Job).apply()
		equal(t, "a running apply's worker may still deliver", w.status("applying").Applied, true)
		w.upload("cli", lifecycle.RunRequest{PlanOnly: true})
		w.take(protocol.JobPlan, "cli").finish(planned())
		w.push("cli", 9, "newer")

		w.act("later", protocol.Resume)
		w.take(protocol.JobPlan, "later")
		w = w.restart()
		_, err = w.Operations.PauseIfRestored(t.Context())
		must(t, err)
		equal(t, "a resumed workspace, after a restart", w.status("later").Paused, false)
		resumed, err := w.Operations.ResumeAll(t.Context(), admin, false)
		must(t, err)
		equal(t, "workspaces resumed", resumed, 7)
		equal(t, "what a person paused", w.status("paused").Paused, true)
		w.wantPhase("approved", workspace.Held)
		w.wantPhase("planning", workspace.Reconciling)
		w.declare("new", module("1"))
		w.wantPhase("new", workspace.Reconciling)
	})
}
