package reconcile

import (
	"slices"
	"time"

	"furrow/internal/core/gate"
	"furrow/internal/core/run"
)

// Restored pauses a workspace that comes from a backup. Any of its plans may have been applied since the backup,
// so no plan is kept. An approved plan has probably been applied, so the workspace is then held.
func (rc *Reconciler) Restored(takenAt time.Time) error {
	rc.Workspace.RestoredFrom = takenAt.UTC()
	for _, r := range slices.Clone(rc.Runs) {
		// A running apply is left to its worker, or to the lapse of its lease.
		if r.Mode == run.Speculative || r.Status == run.Applying {
			continue
		}
		if r.Reached(run.Confirmed) && r.HasChanges && rc.Workspace.Hold == nil {
			rc.Hold(r, "The apply of "+r.ID+" was about to begin when the backup was taken, and may have happened since.", nil)
		}
		if r.Status == run.Planning {
			if err := r.Finish(run.Result{Outcome: run.Abandoned}, rc.Now); err != nil {
				return err
			}
		}
		if r.Done() {
			rc.close(r)
			continue
		}
		const why = "The server was restored from a backup, so this plan may already have been applied. Plan again."
		if err := rc.Expire(r, why); err != nil {
			return err
		}
	}
	return nil
}

// EndRestore ends a workspace's pause after a restore. If nothing was applied since the backup,
// a plan that waits only because of the restore is made again.
func (rc *Reconciler) EndRestore(nothingApplied bool) error {
	rc.Workspace.EndRestore(nothingApplied)
	if !nothingApplied {
		return nil
	}
	isRestored := func(g run.Gate) bool { return g.Reason == gate.Restored }
	for _, r := range slices.Clone(rc.Runs) {
		if !r.Confirmable() || !slices.ContainsFunc(r.Gates, isRestored) {
			continue
		}
		if err := rc.Expire(r, "Superseded: nothing was applied since the backup."); err != nil {
			return err
		}
		rc.Workspace.Checks.Resume()
	}
	return nil
}
