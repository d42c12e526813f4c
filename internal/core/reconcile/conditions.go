package reconcile

import (
	"cmp"
	"time"

	"furrow/internal/core/workspace"
)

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

// synchronized returns the Synchronized condition. It is true only while the verdict of the last check still counts.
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
