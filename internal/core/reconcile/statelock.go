package reconcile

import (
	"time"

	"furrow/internal/core/workspace"
)

// A lock is tried often at first, since most belong to an apply that will soon end. After quickLockTries,
// which take about ten minutes, it may have been left behind: nothing waits for the workspace any longer.
const (
	quickLockTries = 20
	quickLockStep  = 4
)

// awaitStateLock is the wait of a workspace whose last run met somebody else's lock in its own backend.
// That is no failure of its inputs, so no limit on attempts ends it.
func (d decider) awaitStateLock(last *workspace.Attempt) (Decision, bool) {
	quick := last.Failures <= quickLockTries
	step := last.Failures
	if quick {
		step = min(step, quickLockStep)
	}
	at := last.At.Add(Backoff(last.RunID, step)).Truncate(time.Millisecond)
	wait := rest(d.waiting(), workspace.ReasonStateLocked, "%s\nThe next try is at %s.",
		last.Message, at.Format(time.RFC3339))
	wait.Due = at
	return wait.busy(quick), d.now.Before(at)
}
