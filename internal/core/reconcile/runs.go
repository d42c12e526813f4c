package reconcile

import (
	"slices"
	"time"

	"furrow/internal/core/backend"
	"furrow/internal/core/fault"
	"furrow/internal/core/notify"
	"furrow/internal/core/ptr"
	"furrow/internal/core/run"
	"furrow/internal/core/state"
	"furrow/internal/core/workspace"
)

// Begin records that a worker has started the run's queued phase, with its state at target.
func (rc *Reconciler) Begin(r *run.Run, target backend.Target, worker string) error {
	if err := r.Start(worker, rc.Now); err != nil {
		return err
	}
	if r.Status != run.Applying {
		return nil
	}
	ws := rc.Workspace
	ws.Checks.InvalidateCheck()
	if r.Unplanned() {
		return nil
	}
	// Whatever made the plan wait has been approved.
	ws.State.Adopted = false
	ws.State.WentBack = false
	if r.Counts != (run.Counts{}) {
		ws.MayLackSince = time.Time{}
	}
	ws.State.Pinned = &target
	if !target.Hosted() {
		ws.State.Empty = false
	}
	// A repair has the inputs of the last apply, and says nothing about any later spec.
	if r.Operation != run.OpRepair {
		ws.AttemptedRunID = r.ID
		ws.ObservedRunID = ""
		ws.Dirty = true
	}
	if r.Operation != run.OpRepair && r.Operation != run.OpTeardown {
		ws.Uses = ws.Upstreams()
	}
	return nil
}

// Finish records the result of the run's running phase.
// If the run ends well, outputs are those to publish.
func (rc *Reconciler) Finish(r *run.Run, res run.Result, outputs state.Outputs) error {
	ws, applying := rc.Workspace, r.Status == run.Applying
	if r.Status == run.Planning && res.Outcome == run.Succeeded {
		ws.Checks.PlanTook = rc.Now.Sub(r.Timeline[len(r.Timeline)-1].At)
	}
	if err := r.Finish(res, rc.Now); err != nil {
		return err
	}
	if applying {
		ws.Hold = nil
		if res.Outcome == run.Lost {
			rc.Hold(r, res.Message, res.Suspects)
		}
	}
	if r.Done() {
		return rc.ended(r, res, outputs)
	}
	return nil
}

// Hold stops the workspace, because what became of the run's apply is not known.
func (rc *Reconciler) Hold(r *run.Run, reason string, started []string) {
	ws := rc.Workspace
	ws.Hold = &workspace.Hold{RunID: r.ID, Reason: reason, Since: rc.Now.UTC(), Started: started}
	if ws.Status.Phase != workspace.Held {
		rc.emitEvent(notify.WorkspaceHeld, r.ID, reason, nil)
	}
}

// Release lifts a hold on a person's word. The held run, if it is still open, ends as errored.
func (rc *Reconciler) Release(by string) error {
	ws := rc.Workspace
	if ws.Hold == nil {
		return fault.New(fault.Conflict, "workspace %s is not held", ws.Name)
	}
	for _, r := range rc.Runs {
		if r.ID == ws.Hold.RunID {
			released := run.Result{Outcome: run.Failed, Message: ws.Hold.Reason + " " + by + " released the hold."}
			if err := rc.Finish(r, released, nil); err != nil {
				return err
			}
			break
		}
	}
	ws.Hold = nil
	ws.Lock = nil
	// People's waiting runs lack the recovery's imports. If the lost apply saved no state, nothing else would expire them.
	const why = "The workspace was recovered from a hold after this run was asked for. Start another."
	for _, r := range slices.Clone(rc.Runs) {
		if !r.Managed() && r.Mode != run.Speculative && r.Discardable() {
			if err := rc.Expire(r, why); err != nil {
				return err
			}
		}
	}
	if ws.Spec.Declared() || ws.Deletion != nil {
		ws.Retry(rc.Now)
	}
	return nil
}

// Discard ends a run that no engine is working on, on a person's word.
func (rc *Reconciler) Discard(r *run.Run, by string) error {
	if r.Discardable() && !r.Confirmable() && (!r.Overridable() || r.Reader == run.RemoteBackend) {
		// The stock CLI would report success for a run that is discarded while it waits.
		return rc.Cancel(r, by, false)
	}
	if err := r.Discard(by, "Discarded by "+by+".", rc.Now); err != nil {
		return err
	}
	return rc.ended(r, run.Result{}, nil)
}

// Cancel ends a run, or asks its engine to stop.
func (rc *Reconciler) Cancel(r *run.Run, by string, kill bool) error {
	if err := r.Cancel(by, kill, rc.Now); err != nil {
		return err
	}
	if r.Done() {
		return rc.ended(r, run.Result{}, nil)
	}
	return nil
}

// Abort ends a run at once, without waiting for its plan to stop. It refuses an apply.
func (rc *Reconciler) Abort(r *run.Run, by string) error {
	if r.Status == run.Applying {
		return fault.NewConflict(fault.Locked,
			"workspace %s is locked by Run %s, which is applying; wait for it, or stop it with `furrow cancel %[2]s`",
			rc.Workspace.Name, r.ID)
	}
	if err := rc.Cancel(r, by, false); err != nil || r.Done() {
		return err
	}
	return rc.Finish(r, run.Result{Outcome: run.Interrupted}, nil)
}

// ended draws the consequences of a run's end.
func (rc *Reconciler) ended(r *run.Run, res run.Result, outputs state.Outputs) error {
	ws := rc.Workspace
	rc.close(r)
	if leftNoMark := rc.endRequest(r); leftNoMark {
		return nil
	}
	rc.recordFailure(r, res)
	if r.Status == run.Applied && !r.Unplanned() {
		rc.applied(r, outputs)
	}
	// A person's apply that has nothing to change still says what the configuration is from now on.
	if r.Status == run.PlannedAndFinished && r.Mode == run.Writing && !r.Managed() {
		ws.AttemptedRunID = r.ID
		ws.Checks.InvalidateCheck()
		rc.applied(r, outputs)
	}
	switch {
	case r.Operation == run.OpCheck:
		if r.ID == ws.Checks.Current.RunID() {
			return rc.recordPlan(r, res)
		}
	case r.Operation == run.OpRepair:
		rc.recordRepair(r)
	case r.Managed() || r.Reached(run.Applying) && !r.Unplanned():
		rc.recordAttempt(r)
		if r.Status == run.PlannedAndFinished {
			ws.ObservedRunID = r.ID
			ws.Checks.InvalidateCheck()
			return rc.endCheckWithoutJob(planOutcome(r, res))
		}
	case r.Status == run.Errored && r.Mode == run.Writing:
		rc.emitEvent(notify.RunFailed, r.ID, r.Message, nil)
	}
	return nil
}

func (rc *Reconciler) applied(r *run.Run, outputs state.Outputs) {
	ws := rc.Workspace
	if outputs == nil {
		outputs = state.Outputs{}
	}
	ws.PublishOutputs(outputs)
	ws.State.Unpublished = false
	scope := r.Scope(rc.Report.Env)
	if !scope.Targeted {
		rc.recordAssertions(r.ID, r.Assertions)
		ws.State.Adopted = false
		ws.State.WentBack = false
	}
	if r.Operation == run.OpRepair {
		return
	}
	ws.Dirty = false
	if r.Generation == ws.Generation {
		ws.Uses = ws.Spec.Upstreams()
	}
	ws.Applied = &workspace.Applied{
		RunID: r.ID, Fingerprint: r.Fingerprint, Revision: r.Revision, Engine: r.Engine,
		Partial: len(r.Options.Targets) > 0 || scope.RefreshOnly || r.Options.Destroy,
	}
	if r.Options.Destroy && (len(r.Options.Targets) == 0 && ws.State.Resources == 0 || ws.State.Empty) {
		// Checking or repairing against this configuration would bring everything back.
		ws.Applied = nil
	}
	c := &ws.Checks
	rc.clearUndoneDrift(r)
	if scope.Whole() || ws.Applied == nil {
		c.Failure = ""
		c.Failures = 0
		c.Awaited = workspace.Awaited{}
	}
	if ws.Applied == nil {
		c.Drift = nil
	}
	c.AllowRepairs()
}

func (rc *Reconciler) recordAttempt(r *run.Run) {
	ws := rc.Workspace
	attempt := workspace.Attempt{
		RunID: r.ID, Generation: r.Generation, Fingerprint: r.Fingerprint, Destroy: r.Operation == run.OpTeardown,
		Ending: workspace.EndedWell, At: rc.Now.UTC(), Message: r.Message, Terminal: r.Terminal, DeniedUnder: deniedUnder(r),
	}
	switch r.Status {
	case run.Errored:
		attempt.Ending = workspace.EndedInError
		attempt.Failures = 1
		last := ptr.Deref(ws.LastAttempt, workspace.Attempt{})
		if r.Managed() && last.Fingerprint == r.Fingerprint && last.Generation == r.Generation &&
			last.Destroy == attempt.Destroy {
			attempt.Failures += last.Failures
		}
		if attempt.Failures == 1 {
			rc.emitEvent(notify.RunFailed, r.ID, r.Message, nil)
		}
	case run.Discarded, run.Canceled:
		attempt.Ending = workspace.EndedDeclined
	}
	ws.LastAttempt = &attempt
}

// Expire ends a run that no longer fits the workspace. That does not count as a failure of its inputs.
func (rc *Reconciler) Expire(r *run.Run, reason string) error {
	if err := r.Expire(reason, rc.Now); err != nil {
		return err
	}
	rc.close(r)
	return nil
}

// SupersedePlans ends the plans that Furrow started and that no engine is working on. Such a plan has the lock,
// and so would stand in the way of the very command that its gate advises.
func (rc *Reconciler) SupersedePlans(why string) error {
	for _, r := range slices.Clone(rc.Runs) {
		if !r.Managed() || !r.NeedsLock() || !r.Discardable() {
			continue
		}
		if err := rc.Expire(r, "Superseded: "+why); err != nil {
			return err
		}
	}
	return nil
}

// EndDeserted ends a run whose stock CLI has gone, or asks its engine to stop.
func (rc *Reconciler) EndDeserted(r *run.Run, why string) error {
	if r.Confirmable() {
		return rc.Expire(r, why)
	}
	if err := rc.Cancel(r, Actor, false); err != nil {
		return err
	}
	r.Message = why
	return nil
}
