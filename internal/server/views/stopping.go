package views

import (
	"slices"

	"furrow/internal/core/access"
	"furrow/internal/core/run"
	"furrow/internal/protocol"
)

// rightToStop returns the right that the caller needs to cancel, force-cancel or discard a run. Whoever started a plan
// may stop it with the right to plan. A run that a team's token started belongs to every member of the team.
func rightToStop(c access.Caller, r *run.Run) access.Right {
	own := r.CreatorID != "" && (r.CreatorID == c.ID || slices.Contains(c.Teams, r.CreatorID))
	// Once a saved plan is confirmed, it is the apply of whoever confirmed it.
	if own && r.Mode != run.Writing && !r.Reached(run.Confirmed) {
		return access.Plan
	}
	return access.Write
}

// MayStop reports whether the caller may cancel, force-cancel and discard the run.
func (r Run) MayStop(c access.Caller) bool { return c.Can(rightToStop(c, r.Run), r.Workspace.Scope()) }

// RightToAct returns the right that the caller needs to approve, discard or cancel a run.
func RightToAct(c access.Caller, r *run.Run, action protocol.RunAction) access.Right {
	if action == protocol.Approve {
		return access.Write
	}
	return rightToStop(c, r)
}
