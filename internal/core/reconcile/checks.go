package reconcile

import (
	"slices"
	"time"

	"furrow/internal/core/fault"
	"furrow/internal/core/notify"
	"furrow/internal/core/run"
	"furrow/internal/core/state"
	"furrow/internal/core/workspace"
)

const (
	// HistoryLength is how many checks a workspace remembers.
	HistoryLength = 30
	// maxDriftChanges is how many differing addresses a status lists.
	maxDriftChanges = 200
	// maxDriftDiff is how many bytes of their diffs a status keeps. A status is written at every check.
	maxDriftDiff = 32 << 10
	// maxRounds is how often the same address is repaired before Furrow stops fighting over it,
	// unless cleanChecksToReset clean checks in a row come between.
	maxRounds          = 3
	cleanChecksToReset = 3
)

// checkOutcome is what a check found, however it was made.
type checkOutcome struct {
	// runID is the plan that gave the outcome, now or earlier, if one did.
	runID      string
	changes    []run.Change
	assertions []state.Assertion

	failed  bool
	message string
	// throttled says that it failed because the cloud asked for fewer requests.
	throttled bool
}

func failedCheck(runID, message string) checkOutcome {
	return checkOutcome{runID: runID, failed: true, message: message}
}

// planOutcome returns the outcome of an ended run whose plan stands for a check.
func planOutcome(r *run.Run, res run.Result) checkOutcome {
	if r.Status != run.PlannedAndFinished || res.Outcome != run.Succeeded {
		return checkOutcome{runID: r.ID, failed: true, message: r.Message, throttled: r.Throttled}
	}
	return checkOutcome{runID: r.ID, changes: res.Plan.Changes, assertions: res.Assertions}
}

// checkDue returns the time for which the schedule calls for a check, or zero if that has not come.
func (rc *Reconciler) checkDue() time.Time {
	next := rc.Workspace.Checks.Next
	if next.After(rc.Now) {
		return time.Time{}
	}
	return next
}

// abandonExpiredCheck gives up a check whose run has been ended with no verdict, as by a change of pool.
func (rc *Reconciler) abandonExpiredCheck() {
	current := &rc.Workspace.Checks.Current
	open := slices.ContainsFunc(rc.Runs, func(r *run.Run) bool { return r.ID == current.RunID() })
	if current.State == workspace.CheckPlanning && !open {
		current.Abandon()
	}
}

func (rc *Reconciler) endCheckWithoutJob(outcome checkOutcome) error {
	check, err := rc.Workspace.Checks.Current.EndWithoutJob(rc.checkDue())
	if err != nil {
		return err
	}
	rc.recordCheck(check, outcome)
	return nil
}

// recordCheck gives a check that has ended its verdict, and schedules the next.
func (rc *Reconciler) recordCheck(check workspace.Check, outcome checkOutcome) {
	ws, runID := rc.Workspace, outcome.runID
	c := &ws.Checks
	check.At = rc.Now.UTC()
	check.RunID = runID
	c.NotifiedOverdue = c.NotifiedOverdue && c.Awaited.Overdue(rc.Now)
	c.Awaited = workspace.Awaited{}
	// Counting from now gives one catch-up check after an outage, and a rest after a slow check.
	from := rc.Now
	if !outcome.failed {
		c.Failure = ""
		c.Failures = 0
		c.Outdated = false
		check.Verdict, check.Changes = rc.recordDrift(runID, outcome.changes)
		check.Passing = rc.recordAssertions(runID, outcome.assertions)
		if check.Verdict == workspace.Clean && len(outcome.assertions) > 0 {
			check.Verdict = workspace.Unhealthy
		}
		if len(outcome.changes) == 0 {
			// The state agrees with the code and with the cloud, whoever wrote it.
			ws.State.Adopted = false
			ws.State.WentBack = false
		}
	} else {
		check.Verdict = workspace.CheckFailed
		check.Message = outcome.message
		c.Failure = outcome.message
		c.Failures++
		c.RepairDue = false
		c.Replay.Trace = nil
		if c.Failures == 1 {
			rc.emitEvent(notify.RunFailed, runID, "The drift check failed: "+outcome.message, nil)
		}
		if outcome.throttled {
			from = from.Add(Backoff(runID, c.Failures+throttleHeadStart))
		}
	}
	c.RepairAsked = c.RepairAsked && (c.RepairDue || c.Current.Requests.Waiting != "")
	c.Next = rc.Sync.Next(ws.ID, from)
	rc.Checked = append(rc.Checked, check)
	c.History = append([]workspace.Check{check}, c.History[:min(len(c.History), HistoryLength-1)]...)
}

// throttleHeadStart makes the first pause after throttling about a minute rather than seconds.
const throttleHeadStart = 4

// CancelCheck ends the awaited check at once, as one that failed.
func (rc *Reconciler) CancelCheck(by string) error {
	c := &rc.Workspace.Checks
	if i := slices.IndexFunc(rc.Runs, func(r *run.Run) bool { return r.Operation == run.OpCheck }); i >= 0 {
		return rc.Abort(rc.Runs[i], by)
	}
	switch c.Current.State {
	case workspace.CheckAuditing:
		return c.Current.EndAudit()
	case workspace.CheckReplaying:
		return rc.endReplay(failedCheck("", "Canceled by "+by+"."), time.Time{})
	}
	return fault.New(fault.Conflict, "workspace %s has no check under way", rc.Workspace.Name)
}
