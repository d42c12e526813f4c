package reconcile

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"furrow/internal/core/run"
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
