package workspace

import (
	"time"

	"furrow/internal/core/fault"
)

// Halted reports whether Furrow starts nothing here by itself: a person paused it, or a restore did.
func (w *Workspace) Halted() bool { return w.Paused || w.Restored() }

// Restored reports whether the workspace comes from a backup, and nobody has resumed it since.
func (w *Workspace) Restored() bool { return !w.RestoredFrom.IsZero() }

// Resume ends a pause of either kind.
func (w *Workspace) Resume() { w.Paused, w.RestoredFrom = false, time.Time{} }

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
