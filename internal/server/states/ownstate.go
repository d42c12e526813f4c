package states

import (
	"furrow/internal/core/state"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/blob"
	"furrow/internal/server/lifecycle"
)

// DescribeState tells a job what the workspace's state is known to be.
func DescribeState(job *protocol.RunJob, ws *workspace.Workspace) {
	if pinned := ws.State.Pinned; pinned != nil {
		place := *pinned
		place.HCL = ""
		job.Pinned = &place
		job.MayMove = ws.OnlySeenState()
	}
	if !ws.State.Hosted() {
		job.Lineage = ws.State.Lineage
	}
}

// ObserveOwnBackend records a state that Furrow itself has just written to the user's own backend.
func ObserveOwnBackend(wtx *lifecycle.WorkspaceTx, summary *state.Summary) error {
	if summary == nil || wtx.Workspace.State.Hosted() {
		return nil
	}
	// State that has vanished must not unpin its lineage, or the next plan would create everything again.
	if summary.Lineage == "" && wtx.Workspace.State.Lineage != "" {
		return nil
	}
	wtx.Workspace.State.Observe(*summary)
	return blob.StateSummary(wtx.Workspace.ID).Put(wtx.Tx, *summary)
}

// LeftBehind says what a delete leaves in the user's own backend, or returns "" if that is nothing.
func LeftBehind(ws *workspace.Workspace, orphan bool) string {
	known := ws.State
	switch {
	case orphan && !known.Hosted() && !known.Empty:
		return "the resources of " + ws.Name + " still exist, and their state stays in " + known.Pinned.String()
	case ws.OnlySeenState() && !known.Empty:
		return "Furrow never applied " + ws.Name + ", so the plan that destroys the resources in " + known.Pinned.String() +
			" waits for approval; to leave them, use `furrow delete workspace " + ws.Name + " --orphan`"
	case known.Pinned != nil:
		return ""
	case known.Found != nil && !known.Found.Target.Hosted():
		return "Furrow never applied " + ws.Name + ", so it destroys nothing; whatever is in " +
			known.Found.Target.String() + " stays"
	case known.Found == nil && (ws.Spec.Backend == workspace.ModuleBackend || ws.Spec.ConfiguresBackend() ||
		known.MayFollowModule && ws.Spec.Backend == ""):
		return "Furrow never read the state of " + ws.Name +
			", so it destroys nothing; if the module has a backend of its own, whatever is there stays"
	}
	return ""
}
