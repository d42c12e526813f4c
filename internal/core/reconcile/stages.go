package reconcile

import (
	"fmt"

	"furrow/internal/core/run"
	"furrow/internal/core/state"
	"furrow/internal/core/workspace"
)

// atStage describes a run that waits for a task or for an override.
func (d decider) atStage(phase workspace.Phase, r *run.Run) Decision {
	s := r.OpenStage()
	if !r.Overridable() {
		return rest(phase, workspace.ReasonWaitingForTask, "Run %s waits for the %s.", r.ID, s.Awaited()).busy(true)
	}
	return rest(workspace.NeedsApproval, workspace.ReasonNeedsOverride,
		"Run %s needs an override. %s Read it with `furrow logs %[3]s`, "+
			"then `furrow override %[3]s` or `furrow discard %[3]s`.",
		r.ID, s.Objections(), d.ws.Name)
}

// denied describes a workspace whose last run a policy or task refused.
func (d decider) denied(last *workspace.Attempt) Decision {
	remedy := "Edit the workspace or what refused it, or run `furrow retry " + d.ws.Name + "`."
	if last.Destroy {
		remedy = fmt.Sprintf("Edit what refused it, run `furrow retry %s`, or keep the resources with `furrow delete "+
			"workspace %[1]s --orphan`.", d.ws.Name)
	}
	return d.failed(workspace.ReasonDenied, "Run %s was denied. %s\n%s", last.RunID, last.Message, remedy)
}

// deniedUnder returns the digest of the rules that refused an ended run, or "" if none did.
func deniedUnder(r *run.Run) string {
	if r.Denied() {
		return r.Rules
	}
	return ""
}

// reconsiderRepairs lets repairs go on once the rules that denied one have changed.
func (rc *Reconciler) reconsiderRepairs() {
	if c := &rc.Workspace.Checks; c.DeniedUnder != "" && c.DeniedUnder != rc.Rules.Digest {
		c.Resume()
	}
}

// Staged draws the consequences of a change to an open run's stages, which may have ended it.
// If it has ended well, outputs are those to publish.
func (rc *Reconciler) Staged(r *run.Run, outputs state.Outputs) error {
	if !r.Done() {
		return nil
	}
	return rc.ended(r, run.Result{}, outputs)
}
