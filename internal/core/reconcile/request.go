package reconcile

import (
	"slices"

	"furrow/internal/core/notify"
	"furrow/internal/core/run"
)

// startDeploy starts a run towards the spec, with the options of any request that is open.
func (d decider) startDeploy(mode run.Mode) Decision {
	next := d.start(run.OpDeploy, mode)
	if request := d.ws.Request; request.Open() {
		next.Run.Options = request.Options
		next.Run.CreatorID = request.ByID
		next.Run.RequestedBy = request.By
	}
	return next
}

// yieldsToRequest reports whether a run is in the way of one that a person has asked for since.
// A plan that has been approved is applied first.
func (d decider) yieldsToRequest(r *run.Run) bool {
	request := d.ws.Request
	inTheWay := r.Converges() || r.Operation == run.OpRepair
	return request.Open() && !request.ServedBy(r) && inTheWay && !r.Reached(run.Confirmed)
}

// dropMootRequest ends a request that has no run and cannot get one. Left open, it would surprise whoever
// mends the workspace later, with an upgrade for example.
func (rc *Reconciler) dropMootRequest() {
	request := rc.Workspace.Request
	if !request.Open() || slices.ContainsFunc(rc.Runs, request.ServedBy) {
		return
	}
	if err := rc.Workspace.CheckRunRequest(); err != nil {
		request.Dropped = err.Error()
	} else if rc.Blocker != nil && rc.Blocker.Failed {
		request.Dropped = rc.Blocker.Message
	}
	request.Done = request.Dropped != ""
}

// endRequest closes the request that an ended run served. It reports whether the run has left no mark: it changed
// nothing, in a workspace that had nothing else to do. Such a run is no attempt to reach the spec, and is not retried.
func (rc *Reconciler) endRequest(r *run.Run) (leftNoMark bool) {
	if request := rc.Workspace.Request; request.ServedBy(r) {
		request.Done = true
	}
	tookEffect := r.Reached(run.Applying) || r.Status == run.PlannedAndFinished
	// Today's inputs are not worked out until after a run's end, so the run's own stand for them.
	atStart := rc.decider()
	atStart.Fingerprint = r.Fingerprint
	if r.RequestedBy == "" || tookEffect || !atStart.converged() {
		return false
	}
	if r.Status == run.Errored {
		rc.emitEvent(notify.RunFailed, r.ID, r.Message, nil)
	}
	return true
}
