package gate

import (
	"fmt"
	"slices"

	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
)

// guardWeakened stops a plan whose edit also relaxed the policy or approval setting that would have stopped it.
func (f Snapshot) guardWeakened() *run.Gate {
	former := f.Workspace.FormerGuard
	if former == nil || !f.Run.Converges() || !f.changes() {
		return nil
	}
	edit := "A commit"
	if !former.Merged {
		if f.Run.Fingerprint == former.Fingerprint {
			return nil
		}
		edit = "One edit both changed the code or inputs and"
	}
	spec := f.Workspace.Spec
	var rule string
	switch {
	case former.Policy != spec.Policy && (former.Policy == workspace.Observe ||
		former.Policy == workspace.CreateOnly && f.Workspace.Applied != nil):
		rule = "policy " + string(former.Policy)
	case former.Approval.Stops(f.Plan.Counts) && (!spec.Approval.Stops(f.Plan.Counts) ||
		spec.Approval == workspace.ApproveReviewed && former.Approval != workspace.ApproveReviewed):
		rule = "approval " + string(former.Approval)
	default:
		return nil
	}
	return wait(GuardWeakened,
		fmt.Sprintf("%s took away %s, which would have stopped this plan.", edit, rule),
		fmt.Sprintf("If it was taken away by mistake, put %s back in the document.", rule))
}

// AfterReview returns the gates that still hold a plan whose pull request has been approved. All do, but for one that
// only stands in for an earlier approval: reviewed, since that rule is now met.
func AfterReview(ws *workspace.Workspace, gates []run.Gate) []run.Gate {
	former := ws.FormerGuard
	if former == nil || former.Approval != workspace.ApproveReviewed || former.Policy != ws.Spec.Policy {
		return gates
	}
	return slices.DeleteFunc(slices.Clone(gates), func(g run.Gate) bool { return g.Reason == GuardWeakened })
}

// undoesDrift stops a plan that reverts a change made by hand, which the workspace's sync settings say to leave alone.
func (f Snapshot) undoesDrift() *run.Gate {
	if f.Workspace.Spec.Approval == workspace.ApproveAuto || !f.Sync.On() || f.Run.RepairAsked {
		return nil
	}
	var undone []string
	for _, change := range f.Now.Evidence.Undone {
		if len(change.Attributes) == 0 && f.leavesAlone(change) {
			undone = append(undone, "the deletion of "+change.Address)
		}
		for _, a := range change.Attributes {
			if f.leavesAlone(run.Change{Address: change.Address, Action: change.Action, Attributes: []run.AttributeChange{a}}) {
				undone = append(undone, a.Path+" of "+change.Address)
			}
		}
	}
	if len(undone) == 0 {
		return nil
	}
	return wait(UndoesDrift,
		"This plan would also undo what was done outside Furrow, and what sync does not repair: "+few(undone)+".",
		"To keep that, make the same change in the code, or add it to the resource's lifecycle.ignore_changes.")
}

func (f Snapshot) leavesAlone(change run.Change) bool {
	return !f.Sync.Repairs() || len(f.Sync.Drift([]run.Change{change})) == 0
}
