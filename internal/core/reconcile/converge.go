package reconcile

import (
	"cmp"

	"furrow/internal/core/ptr"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
)

// converge decides for a declared workspace with no run under way.
func (d decider) converge() Decision {
	requested := d.ws.Request.Open()
	if !requested && d.converged() && (d.Blocker == nil || d.Blocker.IgnoreIfConverged) {
		return d.ready()
	}
	if wait, ok := d.blockedReason(); ok {
		return wait
	}
	policy := d.ws.Spec.Policy
	if policy == workspace.CreateOnly && d.ws.Applied != nil {
		return d.failed(workspace.ReasonPolicyRefused, "%s", policy.Refusal("UPDATE", "full-control, apply"))
	}
	afterFailure := d.afterFailure
	if requested {
		// Only a script that has failed since the request holds it back, as the person had not seen that failure.
		afterFailure = d.afterScript
	}
	if wait, ok := afterFailure(); ok {
		return wait
	}
	if wait, ok := d.awaitStateOwners(); ok {
		return wait
	}
	if policy == workspace.Observe {
		return d.startDeploy(run.Speculative)
	}
	return d.startDeploy(run.Writing)
}

// converged reports whether today's inputs have been applied, or under observe, planned.
func (d decider) converged() bool {
	ws := d.ws
	switch {
	case d.Fingerprint == "":
		return false
	case ws.Spec.Policy == workspace.Observe:
		return ws.LastAttempt != nil && ws.LastAttempt.Ending == workspace.EndedWell &&
			ws.LastAttempt.Fingerprint == d.Fingerprint
	case ws.Applied == nil || ws.Dirty:
		return false
	case ws.Spec.Policy == workspace.CreateOnly:
		return sameCode(ws.Applied.Fingerprint, d.Fingerprint)
	}
	return ws.Applied.Fingerprint == d.Fingerprint
}

func (d decider) ready() Decision {
	next := rest(workspace.Ready, workspace.ReasonApplied, "")
	next.Current = d.ws.Applied != nil
	if d.ws.Spec.Policy == workspace.Observe {
		next = d.observed()
	}
	if wait, ok := d.awaitUpstreams(); ok {
		if wait.Status.Busy {
			return wait
		}
		// Nothing is wrong here, but what flows through may yet change.
		next.Current = false
		next.Status.BlockedBy = wait.Status.BlockedBy
		next.Status.Message = "Up to date, but later changes will wait for workspace " + wait.Status.BlockedBy + "."
	}
	if d.Blocker != nil {
		next.Status.Message = d.Blocker.Message
	}
	if d.ws.Halted() {
		next.Status.Message = d.ws.PauseAdvice()
	}
	return next
}

// cliDriven describes a workspace whose runs people start.
func (d decider) cliDriven() Decision {
	if d.ws.Local() {
		next := rest(workspace.Ready, workspace.ReasonLocalExecution, "Planned and applied on its users' machines.")
		next.Current = d.ws.Outputs != nil && !d.ws.State.Unpublished
		return next
	}
	next := rest(workspace.Ready, workspace.ReasonCLIDriven, "Driven from the stock CLI.")
	if d.ws.Dirty {
		why := cmp.Or(ptr.Deref(d.ws.LastAttempt, workspace.Attempt{}).Message, "see its log.")
		next = rest(workspace.Failed, workspace.ReasonApplyFailed,
			"Run %s did not finish its apply: %s\nApply again from the CLI.", d.ws.AttemptedRunID, why)
	}
	next.Current = d.ws.Outputs != nil && !d.ws.Dirty && !d.ws.State.Unpublished
	return next
}
