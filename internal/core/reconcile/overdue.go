package reconcile

import (
	"fmt"
	"slices"
	"time"

	"furrow/internal/core/notify"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
)

// A verdict is overdue after two periods, kept within these bounds, or after planLeeway times the last plan.
const (
	minOverdueAfter = 30 * time.Second
	maxOverdueAfter = 15 * time.Minute
	planLeeway      = 3
)

// watchChecks ends the checks that are past their time limit, and notices a verdict that is overdue.
func (rc *Reconciler) watchChecks() error {
	d := rc.decider()
	for _, r := range slices.Clone(rc.Runs) {
		if limit := d.checkDeadline(r); limit.IsZero() || rc.Now.Before(limit) {
			continue
		}
		message := fmt.Sprintf("The check was stopped after its time limit of %s; if it needs longer, raise sync.timeout.",
			rc.Sync.TimeLimit())
		if err := rc.Finish(r, run.Result{Outcome: run.Failed, Message: message}, nil); err != nil {
			return err
		}
	}
	c := &rc.Workspace.Checks
	switch {
	case !d.scheduled() || c.Cadence != rc.Sync.Cadence() || rc.Now.Before(c.Next):
		c.Awaited = workspace.Awaited{}
	case c.Awaited.Since.IsZero():
		// Counting from now, and not from the due time, spares everyone a notification after an outage of the server.
		c.Awaited = workspace.Awaited{Since: rc.Now.UTC(), Until: rc.Now.Add(d.overdueAfter()).UTC()}
	case !c.NotifiedOverdue && !rc.Now.Before(d.notifyOverdueAt()):
		c.NotifiedOverdue = true
		rc.emitEvent(notify.CheckOverdue, c.Current.RunID(), d.describeOverdue(), nil)
	}
	return nil
}

// scheduled reports whether the workspace is to be checked unasked.
func (d decider) scheduled() bool {
	return !d.ws.Checks.Next.IsZero() && !d.ws.Halted() && NotCheckable(d.ws) == ""
}

func (d decider) overdueAfter() time.Duration {
	next := d.Sync.Next(d.ws.ID, d.now)
	period := d.Sync.Next(d.ws.ID, next).Sub(next)
	return max(min(2*period, maxOverdueAfter), minOverdueAfter, planLeeway*d.ws.Checks.PlanTook)
}

// checkDeadline returns when a check's plan is to be stopped, or zero for any other run.
func (d decider) checkDeadline(r *run.Run) time.Time {
	if r.Operation != run.OpCheck || r.Status != run.Planning {
		return time.Time{}
	}
	return r.Timeline[len(r.Timeline)-1].At.Add(d.Sync.TimeLimit())
}

// notifyOverdueAt gives a check that waits its turn behind a run more time, since a long apply is nothing wrong.
func (d decider) notifyOverdueAt() time.Time {
	c := &d.ws.Checks
	patient := c.Awaited.Since.Add(d.Sync.TimeLimit())
	if !c.Current.Running() && patient.After(c.Awaited.Until) {
		return patient
	}
	return c.Awaited.Until
}

// nextDue returns the first of due, which may be zero, and of the times at which a check's status changes unaided.
func (d decider) nextDue(due time.Time) time.Time {
	consider := func(at time.Time) {
		// Due times are stored in milliseconds, and an alarm that came early would find nothing to do.
		stored := at.Add(time.Millisecond - 1).Truncate(time.Millisecond)
		if at.After(d.now) && (due.IsZero() || stored.Before(due)) {
			due = stored
		}
	}
	c := &d.ws.Checks
	if d.scheduled() || len(c.History) > 0 && d.ws.Deletion == nil {
		consider(c.Next)
	}
	if !c.Awaited.Since.IsZero() {
		consider(c.Awaited.Until)
		consider(d.notifyOverdueAt())
	}
	for _, r := range d.Runs {
		consider(d.checkDeadline(r))
	}
	return due
}

func (d decider) describeOverdue() string {
	c := &d.ws.Checks
	text := "Drift is unknown: the check that was due at " + c.Awaited.Since.Format(time.RFC3339)
	i := slices.IndexFunc(d.Runs, func(r *run.Run) bool { return r.Operation == run.OpCheck })
	switch {
	case i >= 0 && d.Runs[i].Status == run.Planning:
		return fmt.Sprintf("%s is still planning. See `furrow logs %s`, or stop it with `furrow cancel %[2]s`.",
			text, d.Runs[i].ID)
	case i >= 0:
		return text + " is still queued. It needs a free worker (`furrow worker list`), " +
			"and room under its profiles' caps on checks."
	case c.Current.ReplayID() != "":
		return text + " is a replay that is still queued or running. See `furrow worker list`, " +
			"or stop it with `furrow cancel " + d.ws.Name + "`."
	}
	return text + " waits for the workspace's other work to end."
}
