package reconcile

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"furrow/internal/core/run"
	"furrow/internal/core/shortlist"
	"furrow/internal/core/workspace"
)

// sync adds checks and repairs to a decision to rest.
func (d decider) sync(next Decision) Decision {
	checks := &d.ws.Checks
	if checks.Cadence != d.Sync.Cadence() {
		return Decision{Action: Reschedule}
	}
	// An audit goes before a repair, which would remove the evidence.
	if checks.Current.State == workspace.CheckAuditDue {
		return Decision{Action: Audit}
	}
	if checks.RepairDue && !checks.Current.InAudit() && d.mayRepair(next) {
		return d.start(run.OpRepair, run.Writing)
	}
	unready := NotCheckable(d.ws)
	if !d.checkMustWait(next) {
		due := d.scheduled() && !d.now.Before(checks.Next)
		switch blocker := d.checkBlocker(); {
		case !due && !checks.Current.Wanted():
		case unready != "" || blocker != "":
			return Decision{Action: FailCheck, Reason: cmp.Or(unready, blocker)}
		default:
			return d.check()
		}
	}
	next.Due = d.nextDue(next.Due)
	if d.Blocker != nil && d.Blocker.IgnoreIfConverged {
		next.Status.SourceError = d.Blocker.Message
	}
	if next.Status.Phase == workspace.Ready && !d.ws.Local() {
		d.showChecks(&next.Status)
	}
	d.showFailure(&next.Status)
	// A new message of a plan that waits would be announced as a new plan.
	if checks.Awaited.Overdue(d.now) && next.Status.Phase != workspace.NeedsApproval {
		next.Status.Message = joinLines(next.Status.Message, d.describeOverdue())
	}
	next.Status.Conditions = d.conditions(next.Status)
	return next
}

// NotCheckable says why the workspace has nothing to be checked against, or "" if it has.
func NotCheckable(ws *workspace.Workspace) string {
	switch {
	case ws.Hold != nil:
		return "The workspace is held. Run `furrow recover " + ws.Name + "`."
	case ws.Deletion != nil:
		return "The workspace is being deleted."
	case ws.Local():
		return "The workspace is in local execution mode, so Furrow runs nothing for it."
	case ws.Applied == nil && !ChecksSpec(ws):
		return "Nothing has been applied yet, so there is nothing to check."
	}
	return ""
}

// NotRepairable says why not even a person can have the workspace repaired now, or "" if they can.
func NotRepairable(ws *workspace.Workspace) string {
	switch why := NotCheckable(ws); {
	case why != "":
		return why
	case !ws.Spec.Policy.Updates():
		return "Under policy " + string(ws.Spec.Policy) + ", nothing is repaired."
	case ws.Halted():
		return ws.PauseAdvice()
	case ws.Status.Phase == workspace.NeedsApproval:
		return "A plan waits, and goes first. Run `furrow approve " + ws.Name + "` or `furrow discard " + ws.Name + "`."
	case ws.Dirty:
		return "Its last apply did not finish. Finish that first: see `furrow get workspace " + ws.Name + "`."
	case ws.Applied.Partial:
		return "Repairs wait for a whole, untargeted apply from the CLI."
	}
	return ""
}

// ChecksSpec reports whether a check plans today's spec rather than the last apply's inputs.
func ChecksSpec(ws *workspace.Workspace) bool {
	return ws.Spec.Declared() && ws.Spec.Policy == workspace.Observe
}

// Repeats returns the run whose inputs, lock file and exact engine a new run is to use, or "" for today's inputs.
// So no check upgrades anything, which a replay could not see.
func (s Snapshot) Repeats(r *run.Run) string {
	switch ws := s.Workspace; {
	case r.Operation != run.OpCheck && r.Operation != run.OpRepair:
		return ""
	case !ChecksSpec(ws):
		return ws.Applied.RunID
	case decider{Snapshot: s, ws: ws}.converged():
		return ws.LastAttempt.RunID
	}
	return ""
}

// checkMustWait keeps checks from piling up, and from reading state that is about to change.
// What it waits for ends in an event, so no timer is needed.
func (d decider) checkMustWait(next Decision) bool {
	if d.ws.Checks.Current.Running() {
		return true
	}
	if d.ws.Hold != nil || d.ws.Deletion != nil {
		return false
	}
	return next.Status.Busy || slices.ContainsFunc(d.Runs, func(r *run.Run) bool { return r.Operation == run.OpCheck })
}

func (d decider) checkBlocker() string {
	blocker := d.CheckBlocker
	if ChecksSpec(d.ws) {
		blocker = d.Blocker
	}
	if blocker == nil {
		return ""
	}
	return blocker.Message
}

// mayRepair reports whether applying the last apply's inputs again is wanted and safe.
func (d decider) mayRepair(next Decision) bool {
	ws := d.ws
	_, upstreamsPending := d.awaitUpstreams()
	return (d.Sync.Repairs() || ws.Checks.RepairAsked) && ws.Spec.Policy.Updates() && !ws.Checks.RepairsStopped &&
		!ws.Halted() && !ws.Local() &&
		ws.Applied != nil && !ws.Applied.Partial && !ws.Dirty && !upstreamsPending && d.CheckBlocker == nil &&
		(next.Status.Phase == workspace.Ready || next.Status.Phase == workspace.Failed)
}

func (d decider) showChecks(status *workspace.Status) {
	switch checks := d.ws.Checks; {
	case checks.Failure != "":
		status.Phase = workspace.Failed
		status.Reason = workspace.ReasonCheckFailed
		status.Message = "The last drift check failed: " + checks.Failure
	case checks.Drift != nil:
		status.Phase = workspace.Drifted
		status.Reason = workspace.ReasonDrifted
		status.Message = strings.TrimSpace(describeDrift(checks.Drift) + " " + d.repairAdvice())
		if checks.RepairsStopped {
			status.Reason = workspace.ReasonRepairStopped
		}
		status.Message = strings.TrimSpace(status.Message + "\n" + describeAssertions(checks.Assertions))
	case len(checks.Assertions) > 0:
		status.Phase = workspace.Drifted
		status.Reason = workspace.ReasonAssertionFailed
		status.Message = describeAssertions(checks.Assertions)
	case len(checks.History) > 0 && len(checks.History[0].Passing) > 0:
		status.Message = strings.TrimSpace(status.Message + "\n" + describePassing(checks.History[0].Passing))
	}
	// A check that a person asked for may overturn a bad verdict.
	status.Busy = status.Phase != workspace.Ready && d.ws.Checks.Current.Urgent()
}

func (d decider) repairAdvice() string {
	switch ws := d.ws; {
	case ws.Checks.RepairsStopped:
		return fmt.Sprintf("%s Remove the cause or add it to sync.ignore, then run `furrow retry %s`.",
			ws.Checks.RepairNote, ws.Name)
	case ws.Checks.RepairNote != "":
		return ws.Checks.RepairNote
	case ChecksSpec(ws):
		return "Under policy observe, nothing is applied."
	case ws.Halted():
		return "Paused."
	case !ws.Spec.Policy.Updates():
		return "Under policy " + string(ws.Spec.Policy) + ", nothing is repaired."
	case !d.Sync.Repairs():
		return "To repair it once, run `furrow sync " + ws.Name +
			" --repair`. With sync.policy apply it would be repaired unasked."
	case ws.Applied != nil && ws.Applied.Partial:
		return "Repairs wait for a whole, untargeted apply from the CLI."
	}
	return ""
}

func describeDrift(drift *workspace.Drift) string {
	const most = 3
	var addresses []string
	for _, c := range drift.Changes[:min(most, len(drift.Changes))] {
		addresses = append(addresses, c.Address)
	}
	text := shortlist.JoinOf(addresses, drift.Total, most)
	return fmt.Sprintf("Drift since %s: %s.", drift.Since.Format(time.RFC3339), text)
}

func (d decider) conditions(status workspace.Status) []workspace.Condition {
	ready := workspace.Condition{Type: "Ready", Status: "False", Reason: status.Reason, Message: status.Message}
	if status.Phase == workspace.Ready {
		ready.Status = "True"
	} else if status.Busy {
		ready.Status = "Unknown"
	}
	conditions := []workspace.Condition{ready}
	if d.Sync.On() || len(d.ws.Checks.History) > 0 {
		conditions = append(conditions, d.synchronized())
	}
	for i := range conditions {
		c := &conditions[i]
		c.ObservedGeneration = d.ws.DocumentGeneration()
		c.LastTransitionTime = d.now.UTC().Truncate(time.Second)
		for _, old := range d.ws.Status.Conditions {
			if old.Type == c.Type && old.Status == c.Status {
				c.LastTransitionTime = old.LastTransitionTime
			}
		}
	}
	return conditions
}

// synchronized is true only while the last look at everything still counts.
func (d decider) synchronized() workspace.Condition {
	checks := &d.ws.Checks
	synced := workspace.Condition{Type: workspace.Synchronized, NextSyncTime: checks.Next}
	if len(checks.History) > 0 {
		synced.LastSyncTime = checks.History[0].At
	}
	is := func(status string, reason workspace.Reason, message string) workspace.Condition {
		synced.Status = status
		synced.Reason = reason
		synced.Message = message
		return synced
	}
	switch {
	case checks.Failure != "":
		return is("False", workspace.ReasonCheckFailed, checks.Failure)
	case checks.Drift != nil:
		return is("False", workspace.ReasonDrifted, describeDrift(checks.Drift))
	case len(checks.Assertions) > 0:
		return is("False", workspace.ReasonAssertionFailed, describeAssertions(checks.Assertions))
	case checks.Awaited.Overdue(d.now):
		return is("Unknown", workspace.ReasonCheckOverdue, d.describeOverdue())
	case len(checks.History) == 0:
		return is("Unknown", workspace.ReasonNotChecked, "")
	case checks.Outdated:
		return is(
			"Unknown", workspace.ReasonChangedSinceCheck,
			"An apply or a write of the state came after the last check. `furrow sync "+d.ws.Name+"` checks again.",
		)
	case !checks.Next.IsZero() && !d.now.Before(checks.Next) && !d.scheduled():
		return is("Unknown", workspace.ReasonNotChecking, cmp.Or(NotCheckable(d.ws), d.ws.PauseAdvice()))
	}
	return is("True", workspace.ReasonNoDrift, "")
}
