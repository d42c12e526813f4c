package preview

import (
	"fmt"

	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
)

// NoRun is the wait of a workspace that is affected only through a state that it reads.
var NoRun = Wait{
	Reason:  WaitNoRun,
	Message: "A change to a state that it reads starts no run. Its next run or repair applies this, as does `furrow run`.",
}

// Waits returns why the real plan would not be applied at once, given the preview's plan.
func (p *Proposal) Waits(r *run.Run) []Wait {
	ws := p.Workspace()
	var waits []Wait
	add := func(reason, format string, args ...any) {
		waits = append(waits, Wait{Reason: reason, Message: fmt.Sprintf(format, args...)})
	}
	switch {
	case ws.Spec.Policy == workspace.Observe:
		add(WaitObserve, "Under policy observe, nothing is applied.")
		return waits
	case !p.Applies():
		add(WaitPolicyRefused, "Policy %s refuses the change, since the workspace has been applied already.", ws.Spec.Policy)
		return waits
	}
	for _, g := range r.Gates {
		add(g.Reason, "%s %s", g.Message, g.Remedy)
	}
	needsApproval := ws.Spec.Approval.Stops(r.Counts)
	if ws.Deletion != nil {
		needsApproval = ws.DestroyWaits(ws.Deletion.Gated, r.Counts)
	}
	switch {
	case !needsApproval || !r.HasChanges:
	case ws.Spec.Approval == workspace.ApproveReviewed && ws.Deletion == nil:
		add(WaitApproval, "Under approval reviewed, this plan waits for a person, unless it matches the preview of a "+
			"pull request that is approved after that preview's result.")
	default:
		add(WaitApproval, "Under approval %s, this plan waits for a person.", ws.Spec.Approval)
	}
	if p.StillUsed {
		add(WaitStillUsed, "It is destroyed only once no other workspace names it.")
	}
	if ws.Halted() {
		add(WaitPaused, "%s", ws.PauseAdvice())
	}
	if ws.Hold != nil {
		add(WaitHeld, "%s", ws.HoldAdvice())
	}
	return waits
}
