package workspace

import (
	"time"

	"furrow/internal/core/fault"
)

// Halted reports whether Furrow starts nothing here by itself: a person paused it, or a restore did.
func (w *Workspace) Halted() bool { return w.Paused || w.Restored() }

// Restored reports whether the workspace comes from a backup, and nobody has resumed it since.
func (w *Workspace) Restored() bool { return !w.RestoredFrom.IsZero() }

// RestoreDoubt is how long after a restore a workspace that seems new may have been made after the backup.
const RestoreDoubt = 7 * day

// EndRestore ends the pause of a restore. Unless nothing has been applied since the backup, the next plan with changes
// waits.
func (w *Workspace) EndRestore(nothingApplied bool) {
	if w.Restored() {
		w.MayLackSince = w.RestoredFrom
	}
	if nothingApplied {
		w.MayLackSince = time.Time{}
	}
	w.RestoredFrom = time.Time{}
}

// PauseAdvice says why a halted workspace is halted, and what to do.
func (w *Workspace) PauseAdvice() string {
	if !w.Restored() {
		return "Paused. Run `furrow resume " + w.Name + "`."
	}
	return "Paused, since the server was restored from a backup of " + w.RestoredFrom.UTC().Format(time.RFC3339) +
		", which lacks whatever was applied later. Check the state with a plan, then run `furrow resume " + w.Name + "`."
}

// RestoredError refuses an apply or a delete while the state may be older than the infrastructure.
func (w *Workspace) RestoredError() error {
	if !w.Restored() {
		return nil
	}
	return fault.New(fault.Conflict, "workspace %s takes no apply or delete. %s", w.Name, w.PauseAdvice())
}

// LocalRestoredError keeps the stock CLI from a restored workspace in local execution mode. An apply there with
// -lock=false looks just like a plan until it has made its changes, so only the state can be withheld.
func (w *Workspace) LocalRestoredError() error {
	if !w.Local() || !w.Restored() {
		return nil
	}
	return fault.NewConflict(
		fault.Restored,
		"the state of workspace %s comes from a backup of %s, and lacks whatever was applied later. "+
			"Look at it with `furrow state pull %[1]s`. Once you know, run `furrow resume %[1]s`, which starts nothing here",
		w.Name, w.RestoredFrom.UTC().Format(time.RFC3339),
	)
}

// OrphanError refuses to forget a restored workspace unasked: its state may lack resources, which nothing would then
// track.
func (w *Workspace) OrphanError() error {
	if !w.Restored() {
		return nil
	}
	return fault.NewConflict(
		fault.Restored,
		"workspace %s comes from a backup of %s, and may have more resources than its state shows. "+
			"If it was deleted after that, run `furrow delete workspace %[1]s --orphan --despite-restore`",
		w.Name, w.RestoredFrom.UTC().Format(time.RFC3339),
	)
}
