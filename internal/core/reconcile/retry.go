package reconcile

import "furrow/internal/core/workspace"

// NothingToRetry says why a retry will start no run, and what to do instead. It is empty if one may.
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

// RetryRepair starts again the repair that failed halfway, if there is one. A check alone might find nothing to start
// it.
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
