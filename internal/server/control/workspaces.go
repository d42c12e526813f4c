package control

import (
	"cmp"
	"context"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/store"
)

// Workspace is a workspace with its organization's name.
type Workspace struct {
	*workspace.Workspace
	Org string
}

func withOrg(tx *store.Tx, ws *workspace.Workspace) (Workspace, error) {
	org, err := tx.Organization(ws.OrgID)
	return Workspace{ws, org.Name}, err
}

// Workspace reads a workspace.
func (s *Service) Workspace(ctx context.Context, c access.Caller, ref Ref) (Workspace, error) {
	return view(ctx, s, func(tx *store.Tx) (Workspace, error) {
		ws, err := ref.findFor(tx, c, access.ReadOutputs, tx.Workspace)
		if fault.Is(err, fault.NotFound) && c.Kind == access.KindRun && ref.ID == "" {
			if _, err := orgFor(tx, c, access.Know, ref.Org); err != nil {
				return Workspace{}, err
			}
			err = notShared(tx, c, ref.Name)
		}
		if err != nil {
			return Workspace{}, err
		}
		return withOrg(tx, ws)
	})
}

// Slice is a part of a list, by position.
type Slice[T any] struct {
	Items []T
	Total int
}

// changeWorkspace is change for the use cases that return the workspace.
func (s *Service) changeWorkspace(ctx context.Context, c access.Caller, right access.Right, ref Ref, fn func(*unit) error) (changed Workspace, err error) {
	err = s.change(ctx, c, right, ref, func(u *unit) error {
		if changed, err = withOrg(u.tx, u.ws); err != nil {
			return err
		}
		return fn(u)
	})
	return changed, err
}

// Act pauses, resumes, retries or releases a workspace, or cancels its check.
func (s *Service) Act(ctx context.Context, c access.Caller, ref Ref, action protocol.WorkspaceAction) (protocol.Workspace, error) {
	right := access.Write
	if action == protocol.Release {
		right = access.Admin
	}
	var before workspace.Status
	var noEffect string
	changed, err := s.changeWorkspace(ctx, c, right, ref, func(u *unit) error {
		before, noEffect = u.ws.Status, pointless(u.ws, action)
		if err := u.audit(c, "workspace."+string(action), ""); err != nil {
			return err
		}
		switch action {
		case protocol.Pause:
			u.ws.Paused = true
			return nil
		case protocol.Resume, protocol.ResumeCurrent:
			u.ws.Paused = false
			return u.endRestore(action == protocol.ResumeCurrent)
		case protocol.Retry:
			return u.retry(noEffect != "")
		case protocol.Release:
			return u.release(c.Name)
		case protocol.CancelCheck:
			return u.CancelCheck(c.Name)
		}
		return fault.New(fault.NotFound, "there is no action %q", action)
	})
	if err != nil {
		return protocol.Workspace{}, err
	}
	described, err := view(ctx, s, func(tx *store.Tx) (protocol.Workspace, error) { return s.describeWorkspace(tx, changed.Workspace) })
	if err != nil {
		return described, err
	}
	if action == protocol.Retry && noEffect == "" {
		noEffect = unmoved(before, changed.Status)
	}
	described.Status.NoEffect = noEffect
	return described, nil
}

// retry forgets the failures that stop the workspace. An idle one, which is reported as having no effect,
// must not leave a run or a failed script to start later, as after a resume.
func (u *unit) retry(idle bool) error {
	if idle && u.ws.Halted() {
		return u.ws.HeldError()
	}
	u.ws.Retry(u.Now)
	if u.ws.Deletion == nil {
		u.ws.DefaultProfiles = nil
	}
	u.ws.Checks.Replay.Trust()
	u.RetryRepair()
	if !idle {
		u.ws.FailedScript = nil
	}
	return cmp.Or(u.ws.HeldError(), u.loadMaterials())
}

// Lock takes the workspace's lock for the caller.
func (s *Service) Lock(ctx context.Context, c access.Caller, ref Ref) (Workspace, error) {
	return s.changeWorkspace(ctx, c, access.Write, ref, func(u *unit) error {
		// No caller has an empty ID, so even the caller's own lock counts: two of their CLIs must not share it.
		if err := u.ws.LockedError(""); err != nil {
			return err
		}
		if err := u.ws.LocalRestoredError(); err != nil {
			return err
		}
		u.ws.Lock = &workspace.Lock{User: c.Name, OwnerID: c.ID, StateVersionID: u.ws.State.VersionID}
		return u.audit(c, "workspace.lock", "")
	})
}

// Unlock frees the caller's lock. With force it frees anyone's, and ends a run that holds it,
// unless that is applying or the workspace is held.
func (s *Service) Unlock(ctx context.Context, c access.Caller, ref Ref, force bool) (Workspace, error) {
	return s.changeWorkspace(ctx, c, access.Write, ref, func(u *unit) error {
		ws := u.ws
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
		if err := u.audit(c, action, "held by %s", ws.Lock.RunID+ws.Lock.User); err != nil {
			return err
		}
		if force && ws.Hold == nil {
			if refusal = nil; ws.Lock.RunID != "" {
				refusal = u.Abort(u.openRun(ws.Lock.RunID), c.Name)
			}
		}
		if refusal != nil {
			return refusal
		}
		ws.Lock = nil
		return u.publishWritten()
	})
}
