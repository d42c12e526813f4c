package reconcile

import (
	"slices"
	"time"

	"furrow/internal/core/run"
)

// settleDrift takes out of the known drift what a successful apply has seen and undone, and no more.
func (rc *Reconciler) settleDrift(r *run.Run) {
	c := &rc.Workspace.Checks
	scope := r.Scope(rc.Report.Env)
	planned := plannedAt(r)
	// Checks go on while a plan waits for approval, and may find what the plan never saw.
	foundLater := c.Drift != nil && c.Drift.Since.After(planned)
	if scope.Whole() && !foundLater {
		c.Outdated = c.Drift != nil && len(c.History) > 0 && c.History[0].At.After(planned) &&
			len(rc.undone(scope)) < c.Drift.Total
		c.Drift = nil
		return
	}
	c.Outdated = true
	if c.Drift == nil {
		return
	}
	undone := rc.undone(scope)
	left := *c.Drift
	left.Changes = slices.DeleteFunc(slices.Clone(left.Changes), func(change run.Change) bool {
		return undone[change.Address]
	})
	left.Total -= len(undone)
	c.Drift = &left
	if left.Total == 0 {
		c.Drift = nil
	}
}

// undone returns the addresses of the known drift that the ending run's plan has put right.
func (rc *Reconciler) undone(scope run.Scope) map[string]bool {
	changed := map[string]bool{}
	for _, change := range rc.Report.Planned {
		// Without a refresh, an update sets only what the state already showed to differ.
		changed[change.Address] = !scope.RefreshOnly && (!scope.SkipRefresh || change.Action != run.Update)
	}
	undone := map[string]bool{}
	for _, change := range rc.Workspace.Checks.Drift.Changes {
		if changed[change.Address] {
			undone[change.Address] = true
		}
	}
	return undone
}

// plannedAt returns when the run's plan ended.
func plannedAt(r *run.Run) time.Time {
	var at time.Time
	for i, event := range r.Timeline[1:] {
		if r.Timeline[i].Status == run.Planning {
			at = event.At
		}
	}
	return at
}
