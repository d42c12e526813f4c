package workspaces

import (
	"furrow/internal/core/reconcile"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
)

// whyNoEffect says why an action will have no effect, or returns "" if it may have an effect.
func whyNoEffect(ws *workspace.Workspace, action protocol.WorkspaceAction) string {
	switch {
	case action == protocol.Pause && ws.Paused:
		return "It is paused already. `furrow resume " + ws.Name + "` ends that."
	case action == protocol.Resume && !ws.Halted(),
		action == protocol.ResumeCurrent && !ws.Halted() && ws.MayLackSince.IsZero():
		return "It is not paused. `furrow get workspace " + ws.Name + "` shows what it is doing."
	case action == protocol.Retry:
		return reconcile.NothingToRetry(ws)
	}
	return ""
}

// stillStopped returns a sentence if a retry has left the workspace stopped just where it was, and otherwise "".
func stillStopped(before, after workspace.Status) string {
	if after.Busy || after.Phase == workspace.Ready || after.Phase != before.Phase || after.Message != before.Message {
		return ""
	}
	return "It is still " + string(after.Phase) + ": " + after.Message
}
