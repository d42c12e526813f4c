package workspaces

import (
	"context"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/authz"
	"furrow/internal/server/lifecycle"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
	"furrow/internal/server/views"
)

// Act pauses, resumes, retries or releases a workspace, or cancels its check.
func (s *Service) Act(
	ctx context.Context, c access.Caller, ref authz.Ref, action protocol.WorkspaceAction,
) (protocol.Workspace, error) {
	right := access.Write
	if action == protocol.Release {
		right = access.Admin
	}
	var before workspace.Status
	var noEffect string
	changed, err := s.changeWorkspace(ctx, c, right, ref, func(wtx *lifecycle.WorkspaceTx) error {
		before = wtx.Workspace.Status
		noEffect = whyNoEffect(wtx.Workspace, action)
		if err := wtx.Audit(c, "workspace."+string(action), ""); err != nil {
			return err
		}
		switch action {
		case protocol.Pause:
			wtx.Workspace.Paused = true
			return nil
		case protocol.Resume, protocol.ResumeCurrent:
			wtx.Workspace.Paused = false
			return wtx.EndRestore(action == protocol.ResumeCurrent)
		case protocol.Retry:
			return retry(wtx, noEffect != "")
		case protocol.Release:
			return lifecycle.ReleaseHold(wtx, c.Name)
		case protocol.CancelCheck:
			return wtx.CancelCheck(c.Name)
		}
		return fault.New(fault.NotFound, "there is no action %q", action)
	})
	if err != nil {
		return protocol.Workspace{}, err
	}
	described, err := usecase.View(ctx, s.Env, func(tx *store.Tx) (protocol.Workspace, error) {
		return views.DescribeWorkspace(s.Env, tx, c, changed.Workspace)
	})
	if err != nil {
		return described, err
	}
	if action == protocol.Retry && noEffect == "" {
		noEffect = stillStopped(before, changed.Status)
	}
	described.Status.NoEffect = noEffect
	return described, nil
}

// retry forgets the failures that stop the workspace. If idle is set, the caller is told that the retry had no effect,
// so it must not leave a run or a failed script to start later, for example after a resume.
func retry(wtx *lifecycle.WorkspaceTx, idle bool) error {
	if idle && wtx.Workspace.Halted() {
		return wtx.Workspace.HeldError()
	}
	wtx.Workspace.Retry(wtx.Now)
	if wtx.Workspace.Deletion == nil {
		wtx.Workspace.DefaultProfiles = nil
	}
	wtx.Workspace.Checks.Replay.Trust()
	wtx.RetryRepair()
	if !idle {
		wtx.Workspace.FailedScript = nil
	}
	if err := wtx.Workspace.HeldError(); err != nil {
		return err
	}
	return wtx.LoadInputs()
}
