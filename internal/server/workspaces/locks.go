package workspaces

import (
	"context"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/workspace"
	"furrow/internal/server/authz"
	"furrow/internal/server/lifecycle"
	"furrow/internal/server/views"
)

// Lock takes the workspace's lock for the caller.
func (s *Service) Lock(ctx context.Context, c access.Caller, ref authz.Ref) (views.Workspace, error) {
	return s.lock(ctx, c, ref, false)
}

// LockForCLI is Lock for a stock CLI, which goes on to work on the state that it reads from Furrow.
func (s *Service) LockForCLI(ctx context.Context, c access.Caller, ref authz.Ref) (views.Workspace, error) {
	return s.lock(ctx, c, ref, true)
}

func (s *Service) lock(ctx context.Context, c access.Caller, ref authz.Ref, byCLI bool) (views.Workspace, error) {
	return s.changeWorkspace(ctx, c, access.Write, ref, func(wtx *lifecycle.WorkspaceTx) error {
		if err := wtx.Workspace.OnlyPlansError(); err != nil && byCLI {
			return err
		}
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

// Unlock frees the caller's lock. With force it frees anyone's lock, and ends the run that owns it, unless that run
// is applying or the workspace is held.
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
		return lifecycle.PublishWritten(wtx)
	})
}
