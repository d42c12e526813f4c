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
