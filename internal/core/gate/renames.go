package gate

import (
	"fmt"

	"furrow/internal/core/run"
)

// LikelyRename is the reason of both gates in what looks like a rename without renamedFrom: the new workspace's first
// apply, and the old workspace's destroy.
const LikelyRename = "LikelyRename"

// renamedCopy stops the first apply of a workspace with the same source and inputs as a workspace whose document is
// gone.
func (f Snapshot) renamedCopy() *run.Gate {
	old := f.Workspace.Naming.LikelyFrom
	if old == "" || f.Workspace.AttemptedRunID != "" || !f.changes() {
		return nil
	}
	return wait(LikelyRename,
		fmt.Sprintf("This new workspace has the source and inputs of %s, which is no longer declared, "+
			"so this plan may make its resources a second time.", old),
		fmt.Sprintf("If it is the same workspace, add `renamedFrom: %s` to its spec and apply again.", old))
}

// renamedOriginal stops the destroy of a pruned workspace that looks as if it was renamed.
func (f Snapshot) renamedOriginal() *run.Gate {
	ws := f.Workspace
	if ws.Naming.LikelyTo == "" || f.Run.Operation != run.OpTeardown ||
		ws.Deletion == nil || !ws.Deletion.Gated || !f.changes() {
		return nil
	}
	return wait(LikelyRename,
		fmt.Sprintf("The new workspace %s has the source and inputs of this one, "+
			"so this plan may destroy what was only meant to be renamed.", ws.Naming.LikelyTo),
		fmt.Sprintf("If they are the same workspace, add `renamedFrom: %s` to the spec of %s and apply again.",
			ws.Name, ws.Naming.LikelyTo))
}

// ruleEdited stops the destroy of a pruned workspace if the same apply also edited a mandatory rule that covered it.
func (f Snapshot) ruleEdited() *run.Gate {
	deletion := f.Workspace.Deletion
	if deletion == nil || deletion.EditedRule == "" || f.Run.Operation != run.OpTeardown || !f.changes() {
		return nil
	}
	return wait(GuardWeakened,
		fmt.Sprintf("The apply that pruned this workspace also edited %s, "+
			"so this destroy was not judged by the rule that stood before.", deletion.EditedRule),
		"To keep the workspace, declare it again.")
}
