package reconcile

import (
	"strings"

	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
)

// Report is what the server knows of a run that is about to end, beyond the worker's result.
type Report struct {
	// Env is the environment of its plan, and Planned are that plan's changes.
	Env     map[string]string
	Planned []run.Change
	// Effects are set for an apply that did not succeed.
	Effects *run.Effects
}

// recordFailure keeps the failure of a run that has ended, or drops the one that the run has made good.
func (rc *Reconciler) recordFailure(r *run.Run, res run.Result) {
	ws := rc.Workspace
	if r.Unplanned() || r.Operation == run.OpCheck || r.Operation == run.OpQuery {
		return
	}
	failure := &workspace.Failure{
		RunID: r.ID, Trigger: r.Trigger(), At: rc.Now.UTC(), Phase: run.PlanPhase, Message: r.Message,
	}
	switch {
	case r.Status == run.Applied || r.Status == run.PlannedAndFinished:
		if resolvesFailure(r, ws.Failure) {
			ws.Failure = nil
		}
	case r.Reached(run.Applying) && (r.Status == run.Errored || res.Outcome != ""):
		failure.Phase = run.ApplyPhase
		failure.Effects = rc.Report.Effects
		ws.Failure = failure
	case r.Status != run.Errored || res.StateLocked || r.Operation == run.OpRepair || ws.Failure.InApply():
		// Nothing was changed, so what an earlier apply left is still the thing to know.
	case r.Mode != run.Speculative || r.Managed():
		ws.Failure = failure
	case !ws.Spec.Declared() && ws.Outputs == nil && ws.Applied == nil && (ws.Failure == nil || ws.Failure.PlanOnly):
		// A failed plan is no fault of a workspace that works, but this one has nothing else to show.
		failure.PlanOnly = true
		ws.Failure = failure
	}
}

// resolvesFailure reports whether a run that ended well leaves nothing of the failure.
func resolvesFailure(r *run.Run, failure *workspace.Failure) bool {
	switch {
	case failure == nil:
		return false
	case failure.PlanOnly:
		return true
	case r.Operation == run.OpRepair:
		return failure.OfRepair()
	case r.Mode != run.Writing && r.Status != run.Applied:
		return false
	}
	narrowed := len(r.Options.Targets) > 0 || r.Options.RefreshOnly
	return !narrowed || !failure.InApply()
}

// forgetMootFailure drops the failure of a plan once the inputs that it was for are no longer wanted.
func (rc *Reconciler) forgetMootFailure() {
	ws := rc.Workspace
	if ws.Failure == nil || ws.Failure.InApply() || ws.Deletion != nil {
		return
	}
	calledOff := ws.Failure.Trigger.Operation() == run.OpTeardown
	undeclared := ws.Failure.Trigger == run.BySpec && !ws.Spec.Declared()
	if calledOff || undeclared || ws.Spec.Declared() && rc.decider().converged() {
		ws.Failure = nil
	}
}

// showFailure keeps a failure in sight, whatever has happened to the workspace since.
func (d decider) showFailure(status *workspace.Status) {
	failure := d.ws.Failure
	if failure == nil || d.ws.Local() || d.ws.Hold != nil {
		return
	}
	calm := status.Phase == workspace.Ready || status.Phase == workspace.Drifted ||
		status.Reason == workspace.ReasonCheckFailed
	stopped := status.Phase == workspace.Waiting && !status.Busy && (failure.InApply() ||
		status.Reason == workspace.ReasonPaused)
	if !calm && !stopped && (status.Busy || !failure.InApply()) {
		return
	}
	if !calm && strings.Contains(status.Message, failure.RunID) {
		status.Message = joinLines(status.Message, failure.Effects.Summary())
		return
	}
	reason := workspace.ReasonPlanFailed
	text := "Run " + failure.RunID + " failed, and changed nothing: " + failure.Message
	if d.ws.WrittenSinceFailure() != "" {
		text = "Run " + failure.RunID + " failed: " + failure.Message
	}
	if failure.InApply() {
		reason = workspace.ReasonApplyFailed
		text = "Run " + failure.RunID + " did not finish its apply: " + failure.Message
	}
	text = joinLines(text, failure.Effects.Summary())
	if !calm && !stopped {
		status.Message = joinLines(status.Message, text)
		return
	}
	switch {
	case failure.OfRepair() && status.Reason == workspace.ReasonRepairStopped:
		reason = workspace.ReasonRepairStopped
	case failure.OfRepair():
		reason = workspace.ReasonRepairFailed
		text = joinLines(text, "It was a repair. `furrow retry "+d.ws.Name+"` repairs again.")
	case !d.ws.Spec.Declared():
		text = joinLines(text, "Run it again from the CLI.")
	}
	if status.Reason != workspace.ReasonCLIDriven || d.ws.Restored() {
		text = joinLines(text, status.Message)
	}
	status.Phase = workspace.Failed
	status.Reason = reason
	status.Message = text
}

func joinLines(first, second string) string {
	return strings.TrimSpace(strings.TrimSpace(first) + "\n" + second)
}
