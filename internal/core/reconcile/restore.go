package reconcile

import (
	"slices"
	"time"

	"furrow/internal/core/run"
)

// Restored pauses a workspace that comes from a backup. Any plan in it may have been applied
// since, so none is kept; and if one was approved, it probably was, so the workspace is held.
func (k *Reconciler) Restored(takenAt time.Time) error {
	k.Workspace.RestoredFrom = takenAt.UTC()
	for _, r := range slices.Clone(k.Runs) {
		// A running apply is left to its worker, or to the lapse of its lease.
		if r.Mode == run.Speculative || r.Status == run.Applying {
			continue
		}
		if r.Reached(run.Confirmed) && r.HasChanges && k.Workspace.Hold == nil {
			k.Hold(r, "The apply of "+r.ID+" was about to begin when the backup was taken, and may have happened since.", nil)
		}
		if r.Status == run.Planning {
			if err := r.Finish(run.Result{Outcome: run.Abandoned}, k.Now); err != nil {
				return err
			}
		}
		if r.Done() {
			k.close(r)
		} else if err := k.Expire(r,
			"The server was restored from a backup, so this plan may already have been applied. Plan again."); err != nil {
			return err
		}
	}
	return nil
}
