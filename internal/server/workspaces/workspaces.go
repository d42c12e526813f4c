package workspaces

import (
	"context"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/authz"
	"furrow/internal/server/documents"
	"furrow/internal/server/lifecycle"
	"furrow/internal/server/states"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
	"furrow/internal/server/views"
)

// Workspace reads a workspace.
func (s *Service) Workspace(ctx context.Context, c access.Caller, ref authz.Ref) (views.Workspace, error) {
	return usecase.View(ctx, s.Env, func(tx *store.Tx) (views.Workspace, error) {
		ws, err := ref.FindFor(tx, c, access.ReadOutputs, tx.Workspace)
		if fault.Is(err, fault.NotFound) && c.Kind == access.KindRun && ref.ID == "" {
			if _, err := authz.OrgFor(tx, c, access.DiscoverOrg, ref.Org); err != nil {
				return views.Workspace{}, err
			}
			err = authz.NotShared(tx, c, ref.Name)
		}
		if err != nil {
			return views.Workspace{}, err
		}
		return views.WithOrg(tx, ws)
	})
}

// changeWorkspace is change for the use cases that return the workspace.
func (s *Service) changeWorkspace(
	ctx context.Context, c access.Caller, right access.Right, ref authz.Ref, fn func(*lifecycle.WorkspaceTx) error,
) (changed views.Workspace, err error) {
	err = lifecycle.Change(ctx, s.Env, c, right, ref, func(wtx *lifecycle.WorkspaceTx) error {
		changed, err = views.WithOrg(wtx.Tx, wtx.Workspace)
		if err != nil {
			return err
		}
		return fn(wtx)
	})
	return changed, err
}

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
		noEffect = documents.Pointless(wtx.Workspace, action)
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
			return states.Release(wtx, c.Name)
		case protocol.CancelCheck:
			return wtx.CancelCheck(c.Name)
		}
		return fault.New(fault.NotFound, "there is no action %q", action)
	})
	if err != nil {
		return protocol.Workspace{}, err
	}
	described, err := usecase.View(ctx, s.Env, func(tx *store.Tx) (protocol.Workspace, error) {
		return views.DescribeWorkspace(s.Env, tx, changed.Workspace)
	})
	if err != nil {
		return described, err
	}
	if action == protocol.Retry && noEffect == "" {
		noEffect = documents.Unmoved(before, changed.Status)
	}
	described.Status.NoEffect = noEffect
	return described, nil
}

// retry forgets the failures that stop the workspace. An idle one, which is reported as having no effect,
// must not leave a run or a failed script to start later, as after a resume.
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

// Lock takes the workspace's lock for the caller.
func (s *Service) Lock(ctx context.Context, c access.Caller, ref authz.Ref) (views.Workspace, error) {
	return s.changeWorkspace(ctx, c, access.Write, ref, func(wtx *lifecycle.WorkspaceTx) error {
		// No caller has an empty ID, so even the caller's own lock counts: two of their CLIs must not share it.
		if err := wtx.Workspace.LockedError(""); err != nil {
			return err
		}
		if err := wtx.Workspace.LocalRestoredError(); err != nil {
			return err
		}
		wtx.Workspace.Lock = &workspace.Lock{User: c.Name, OwnerID: c.ID, StateVersionID: wtx.Workspace.State.VersionID}
		return wtx.Audit(c, "workspace.lock", "")
	})
}

// Unlock frees the caller's lock. With force it frees anyone's, and ends a run that holds it,
// unless that is applying or the workspace is held.
func (s *Service) Unlock(ctx context.Context, c access.Caller, ref authz.Ref, force bool) (views.Workspace, error) {
	return s.changeWorkspace(ctx, c, access.Write, ref, func(wtx *lifecycle.WorkspaceTx) error {
		ws := wtx.Workspace
		if ws.Lock == nil {
			return fault.NewConflict(fault.Unlocked, "workspace %s is already unlocked", ws.Name)
		}
		refusal, action := ws.LockedError(c.ID), "workspace.unlock"
		if force && refusal != nil {
			if err := c.Require(access.Admin, ws.Scope()); err != nil {
				return err
			}
			action = "workspace.force-unlock"
		}
		if err := wtx.Audit(c, action, "held by %s", ws.Lock.RunID+ws.Lock.User); err != nil {
			return err
		}
		if force && ws.Hold == nil {
			refusal = nil
			if ws.Lock.RunID != "" {
				refusal = wtx.Abort(wtx.OpenRun(ws.Lock.RunID), c.Name)
			}
		}
		if refusal != nil {
			return refusal
		}
		ws.Lock = nil
		return states.PublishWritten(wtx)
	})
}
