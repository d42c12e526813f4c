package control

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"furrow/internal/core/access"
	"furrow/internal/core/engine"
	"furrow/internal/core/fault"
	"furrow/internal/core/ident"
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

// CheckOrganization returns an error unless the caller can see the organization.
func (s *Service) CheckOrganization(ctx context.Context, c access.Caller, name string) error {
	_, err := readOrg(ctx, s, c, name, func(_ *store.Tx, id string) (string, error) { return id, nil })
	return err
}

// Workspace reads a workspace.
func (s *Service) Workspace(ctx context.Context, c access.Caller, ref Ref) (Workspace, error) {
	return readAs(ctx, s, c, access.ReadState, ref, withOrg)
}

// Slice is a part of a list, by position.
type Slice[T any] struct {
	Items []T
	Total int
}

// SearchWorkspaces reads a part of the workspaces whose names hold some text.
func (s *Service) SearchWorkspaces(ctx context.Context, c access.Caller, orgName, text string, offset, limit int) (Slice[Workspace], error) {
	return readOrg(ctx, s, c, orgName, func(tx *store.Tx, orgID string) (found Slice[Workspace], err error) {
		names, err := tx.WorkspaceNames(c, orgID)
		if err != nil {
			return found, err
		}
		names = slices.DeleteFunc(names, func(name string) bool { return !strings.Contains(strings.ToLower(name), strings.ToLower(text)) })
		found.Total = len(names)
		some, err := tx.WorkspacesNamed(orgID, names[min(offset, found.Total):min(offset+limit, found.Total)])
		for _, ws := range some {
			found.Items = append(found.Items, Workspace{ws, orgName})
		}
		return found, err
	})
}

// SettingsChange changes those of a workspace's settings that it has.
type SettingsChange struct {
	// Binary is the CLI that asks, if one does. The first is recorded as the workspace's engine.
	Binary           engine.Binary
	Name             *string
	EngineVersion    *string
	WorkingDirectory *string
	AutoApply        *bool
	Description      *string
}

func (change SettingsChange) applyTo(ws *workspace.Workspace) error {
	if change.Name != nil && *change.Name != ws.Name {
		return fault.New(fault.Invalid, "a workspace cannot be renamed: modules and other workspaces know it by name")
	}
	set := &ws.Settings
	set.Engine.Binary = cmp.Or(set.Engine.Binary, change.Binary)
	set.Engine.Version = *cmp.Or(change.EngineVersion, &set.Engine.Version)
	set.WorkingDirectory = *cmp.Or(change.WorkingDirectory, &set.WorkingDirectory)
	set.AutoApply = *cmp.Or(change.AutoApply, &set.AutoApply)
	set.Description = *cmp.Or(change.Description, &set.Description)
	return cmp.Or(set.Engine.Validate(), workspace.CheckSubdir(set.WorkingDirectory))
}

// CreateWorkspace makes a CLI-driven workspace.
func (s *Service) CreateWorkspace(ctx context.Context, c access.Caller, orgName, name string, settings SettingsChange) (created Workspace, err error) {
	if err := ident.CheckName(name); err != nil {
		return created, err
	}
	err = s.store.Update(ctx, func(tx *store.Tx) error {
		b, err := s.newBatch(tx, c, access.See, orgName)
		if err != nil {
			return err
		}
		created = Workspace{newWorkspace(b.orgID, name, b.now), orgName}
		if err := settings.applyTo(created.Workspace); err != nil {
			return err
		}
		if err := b.requireProject(created.ProjectID); err != nil {
			return err
		}
		if id, err := optional(tx.WorkspaceID(b.orgID, name)); id != "" || err != nil {
			return cmp.Or(err, fault.New(fault.Invalid, "the name %s has already been taken", name))
		}
		if err := s.audit(tx, c, created.Scope(), "workspace.create", name, ""); err != nil {
			return err
		}
		if err := b.touch(created.Workspace); err != nil {
			return err
		}
		return b.settle()
	})
	return created, err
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

// UpdateWorkspace changes a workspace's settings.
func (s *Service) UpdateWorkspace(ctx context.Context, c access.Caller, ref Ref, settings SettingsChange) (Workspace, error) {
	return s.changeWorkspace(ctx, c, access.Admin, ref, func(u *unit) error {
		return cmp.Or(settings.applyTo(u.ws), u.audit(c, "workspace.update", ""))
	})
}

// Act pauses, resumes, retries or releases a workspace.
func (s *Service) Act(ctx context.Context, c access.Caller, ref Ref, action protocol.WorkspaceAction) (protocol.Workspace, error) {
	right := access.Write
	if action == protocol.Release {
		right = access.Admin
	}
	changed, err := s.changeWorkspace(ctx, c, right, ref, func(u *unit) error {
		if err := u.audit(c, "workspace."+string(action), ""); err != nil {
			return err
		}
		switch action {
		case protocol.Pause, protocol.Resume:
			if u.ws.Paused = true; action == protocol.Resume {
				u.ws.Resume()
			}
			return nil
		case protocol.Retry:
			if u.ws.Retry(u.Now); u.ws.Deletion == nil {
				u.ws.DefaultProfiles = nil
			}
			u.ws.Checks.Replay.Distrusted = false
			return cmp.Or(u.ws.HeldError(), u.loadMaterials())
		case protocol.Release:
			return u.release(c.Name)
		}
		return fault.New(fault.NotFound, "there is no action %q", action)
	})
	if err != nil {
		return protocol.Workspace{}, err
	}
	return view(ctx, s, func(tx *store.Tx) (protocol.Workspace, error) { return s.describeWorkspace(tx, changed.Workspace) })
}

// Lock takes the workspace's lock for the caller.
func (s *Service) Lock(ctx context.Context, c access.Caller, ref Ref) (Workspace, error) {
	return s.changeWorkspace(ctx, c, access.Write, ref, func(u *unit) error {
		// No caller has an empty ID, so even the caller's own lock counts: two of their CLIs must not share it.
		if err := u.ws.LockedError(""); err != nil {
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
			return fault.New(fault.Conflict, "workspace %s is already unlocked", ws.Name)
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
		if refusal != nil && force {
			// The CLI replaces the text of a conflict with "already unlocked".
			return fault.New(fault.Forbidden, "%v", refusal)
		}
		if refusal != nil {
			return refusal
		}
		ws.Lock = nil
		return u.publishWritten()
	})
}
