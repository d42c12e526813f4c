package reconcile

import (
	"slices"

	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
)

// destroy decides for a workspace that is being deleted and has no run under way.
func (d decider) destroy() Decision {
	last := d.ws.LastAttempt
	destroyed := last != nil && last.Destroy && last.Ending == workspace.EndedWell
	switch {
	case len(d.Dependents) > 0 && !destroyed:
		return d.awaitDependents()
	case d.ws.Lock != nil:
		return d.userLock()
	case destroyed && d.ws.State.Resources > 0:
		return d.failed(
			workspace.ReasonDestroyIncomplete,
			"Run %s ended well, but left %d resources in the state, as -target or -exclude in TF_CLI_ARGS does. "+
				"Remove that option and run `furrow retry %s`, or keep them with `furrow delete workspace %[3]s --orphan`.",
			last.RunID, d.ws.State.Resources, d.ws.Name,
		)
	case destroyed || d.ws.NothingToDestroy():
		return Decision{Action: Remove}
	case d.ws.Local():
		return d.failed(workspace.ReasonLocalExecution,
			"The workspace is in local execution mode, so Furrow cannot destroy what is in its state. "+
				"Run `destroy` from the stock CLI, or use `furrow delete workspace %s --orphan`.",
			d.ws.Name)
	}
	if wait, ok := d.blockedReason(); ok {
		return wait
	}
	if wait, ok := d.afterFailure(); ok {
		return wait
	}
	return d.start(run.OpTeardown, run.Writing)
}

// DeleteWaits reports whether a workspace that is being deleted, and has the status, waits for more than its own work.
func DeleteWaits(status workspace.Status) bool {
	return !status.Busy || status.Reason == workspace.ReasonBlockedByDependent ||
		status.Reason == workspace.ReasonWaitingForDependents
}

// noteDestroyBegun remembers that resources may be gone, in case the delete is called off.
func (rc *Reconciler) noteDestroyBegun() {
	applying := slices.ContainsFunc(rc.Runs, (*run.Run).TearingDown)
	if applying && rc.Workspace.Deletion != nil {
		rc.Workspace.Deletion.Begun = true
	}
}

// pendingDeleteWarning says that a waiting delete will go on by itself, and how to call it off.
func (d decider) pendingDeleteWarning() string {
	return "The delete stays armed: it goes on once nothing stands in its way. To call it off, run " +
		d.ws.CancelDeleteCommand() + "."
}
