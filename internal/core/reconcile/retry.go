package reconcile

import (
	"time"

	"furrow/internal/core/workspace"
)

// NothingToRetry says why a retry will start no run, and what to do instead. It is empty if a run may start.
func NothingToRetry(ws *workspace.Workspace) string {
	status, checks := ws.Status, ws.Checks
	switch {
	case ws.Halted() && status.Reason != workspace.ReasonCheckFailed:
		return ws.PauseAdvice()
	case checks.Replay.Distrusted, checks.RepairsStopped:
		return ""
	case ws.Failure.OfRepair() && status.Reason == workspace.ReasonRepairFailed:
		return NotRepairable(ws)
	case status.Phase == workspace.Drifted && checks.Drift != nil:
		return "No run has failed; it has drifted. To repair that, run `furrow sync " + ws.Name + " --repair`."
	case status.Phase == workspace.Drifted:
		return "No run has failed; a check block does. To check again, run `furrow sync " + ws.Name + "`."
	case status.Phase == workspace.Ready && status.SourceError == "":
		return "Nothing has failed. To look for drift, run `furrow sync " + ws.Name + "`."
	case status.Phase == workspace.NeedsApproval:
		return "A plan waits. Run `furrow approve " + ws.Name + "`, or `furrow discard " + ws.Name + "` and then retry."
	case status.Reason == workspace.ReasonRunning:
		return "A run is under way. Follow it with `furrow logs " + ws.Name + " -f`."
	case !ws.Spec.Declared() && ws.Deletion == nil && status.Phase == workspace.Failed && checks.Failure == "":
		return "Furrow starts no apply in a CLI-driven workspace. Apply again from tofu or terraform."
	}
	return ""
}

// RetryRepair starts again the repair that failed halfway, if there is one.
// A check alone might find no drift, and so would start no repair.
func (rc *Reconciler) RetryRepair() {
	ws := rc.Workspace
	// Where drift is repaired unasked, the check that follows a retry starts the repair.
	needed := ws.Status.Reason == workspace.ReasonRepairFailed ||
		ws.Status.Reason == workspace.ReasonRepairStopped && !rc.Sync.Repairs()
	if ws.Failure.OfRepair() && needed && NotRepairable(ws) == "" {
		ws.Checks.RepairAsked = true
		ws.Checks.RepairDue = true
	}
}

// afterFailure returns the wait that an earlier failure imposes, if it is not over.
func (d decider) afterFailure() (Decision, bool) {
	wait, waits := d.afterAttempt()
	if waits && d.ws.LastAttempt.Ending == workspace.EndedDeclined {
		return wait, true
	}
	if stop, ok := d.afterScript(); ok {
		return stop, true
	}
	return wait, waits
}

// afterAttempt is afterFailure for the last attempt with just these inputs.
func (d decider) afterAttempt() (Decision, bool) {
	last := d.ws.LastAttempt
	if last == nil || last.Ending == workspace.EndedWell || last.Fingerprint != d.Fingerprint ||
		last.Generation != d.ws.Generation || last.Destroy != (d.ws.Deletion != nil) ||
		last.DeniedUnder != "" && last.DeniedUnder != d.Rules.Digest {
		return Decision{}, false
	}
	remedy := "Edit the workspace, or run `furrow retry " + d.ws.Name + "`."
	if last.Destroy {
		remedy = "To plan the destroy again, run `furrow retry " + d.ws.Name + "`."
	}
	switch {
	case last.Ending == workspace.EndedDeclined:
		return d.failed(workspace.ReasonDeclined, "Run %s was stopped. %s %s", last.RunID, last.Message, remedy), true
	case last.StateLocked:
		return d.awaitStateLock(last)
	case last.DeniedUnder != "":
		return d.denied(last), true
	case last.Terminal:
		return d.failed(workspace.ReasonTerminalError, "Run %s failed: %s\n%s", last.RunID, last.Message, remedy), true
	case d.MaxAttempts > 0 && last.Failures >= d.MaxAttempts:
		return d.failed(workspace.ReasonTooManyAttempts, "Run %s failed: %s\nGave up after %d attempts. %s",
			last.RunID, last.Message, last.Failures, remedy), true
	}
	at := retryAt(last)
	wait := d.failed(workspace.ReasonTransientError, "Run %s failed: %s\nAttempt %d follows at %s.",
		last.RunID, last.Message, last.Failures+1, at.Format(time.RFC3339))
	wait.Due = at
	return wait, d.now.Before(at)
}

func retryAt(last *workspace.Attempt) time.Time {
	return last.At.Add(Backoff(last.RunID, last.Failures)).Truncate(time.Millisecond)
}

// PendingRetry returns when the workspace's failed run is to be repeated, or zero if it is not.
func PendingRetry(ws *workspace.Workspace) time.Time {
	if ws.LastAttempt == nil || ws.Status.Reason != workspace.ReasonTransientError &&
		(ws.Status.Reason != workspace.ReasonDestroyFailed || ws.DueAt.IsZero()) {
		return time.Time{}
	}
	return retryAt(ws.LastAttempt)
}

// Backoff returns the pause after some failures in a row. It doubles from 5 s to 10 min,
// and the key takes up to half off, so that workspaces that failed together do not retry together.
func Backoff(key string, failures int) time.Duration {
	const first, longest = 5 * time.Second, 10 * time.Minute
	pause := min(first<<min(max(failures-1, 0), 10), longest)
	return (pause - time.Duration(workspace.Spread(key)*float64(pause/2))).Round(time.Millisecond)
}

// A lock is tried often at first, since most locks belong to an apply that will soon end. After quickLockTries,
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
