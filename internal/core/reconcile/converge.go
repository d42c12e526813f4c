package reconcile

import (
	"cmp"
	"time"

	"furrow/internal/core/ptr"
	"furrow/internal/core/run"
	"furrow/internal/core/shortlist"
	"furrow/internal/core/workspace"
)

// converge decides for a declared workspace with no run under way.
func (d decider) converge() Decision {
	if d.converged() && (d.Blocker == nil || d.Blocker.IgnoreIfConverged) {
		return d.ready()
	}
	if wait, ok := d.blockedReason(); ok {
		return wait
	}
	policy := d.ws.Spec.Policy
	if policy == workspace.CreateOnly && d.ws.Applied != nil {
		return d.failed(workspace.ReasonPolicyRefused, "%s", policy.Refusal("UPDATE", "full-control, apply"))
	}
	if wait, ok := d.afterFailure(); ok {
		return wait
	}
	if policy == workspace.Observe {
		return d.start(run.OpDeploy, run.Speculative)
	}
	return d.start(run.OpDeploy, run.Writing)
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
	if d.ws.Spec.Policy == workspace.Observe {
		next = rest(workspace.Ready, workspace.ReasonObserved, "Under policy observe, nothing is applied.")
	}
	next.Current = d.ws.Applied != nil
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

// awaitUpstreams returns the wait for the upstreams that are not current, if there are any.
func (d decider) awaitUpstreams() (Decision, bool) {
	var names []string
	var stuck *Neighbour
	busy := false
	for _, up := range d.Upstreams {
		if up.Current {
			continue
		}
		names = append(names, up.Name)
		// An upstream that is being deleted waits for this workspace, not the other way round.
		if up.Busy && !up.Deleting && !up.Missing {
			busy = true
		} else if stuck == nil {
			stuck = &up
		}
	}
	if len(names) == 0 {
		return Decision{}, false
	}
	if busy {
		return rest(workspace.Waiting, workspace.ReasonWaitingForUpstream, "Waiting for %s.", list(names)).busy(true), true
	}
	root := stuck.Name
	why := "which is not ready. See `furrow get workspace " + stuck.Name + "`."
	switch {
	case stuck.Missing:
		why = "which does not exist. Declare it."
	case stuck.Deleting:
		why = "which is being deleted. Delete this one too, or remove the dependency."
	case stuck.BlockedBy != "":
		root = stuck.BlockedBy
		why = "which waits for " + stuck.BlockedBy + "."
	}
	wait := rest(workspace.Waiting, workspace.ReasonWaitingForUpstream, "Waiting for workspace %s, %s", stuck.Name, why)
	wait.Status.BlockedBy = root
	return wait, true
}

func list(names []string) string {
	const most = 5
	if len(names) == 1 {
		return "workspace " + names[0]
	}
	return "workspaces " + shortlist.Join(names, most)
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
