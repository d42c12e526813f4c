package control

import (
	"context"
	"errors"
	"fmt"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/workspace"
	"furrow/internal/server/store"
)

// authorize returns an error unless the caller has the right on the workspace. Pass it through named.
func authorize(tx *store.Tx, c access.Caller, right access.Right, ws *workspace.Workspace) error {
	if c.Kind == access.KindRun && c.Run.Org == ws.OrgID && c.Run.Workspace != ws.ID {
		return authorizeRemoteRead(tx, c.Run, right, ws)
	}
	return c.Require(right, ws.Scope())
}

// authorizeID is authorize for something that names its workspace by ID. It may have been removed.
func authorizeID(tx *store.Tx, c access.Caller, right access.Right, workspaceID string) (*workspace.Workspace, error) {
	ws, err := tx.WorkspaceOrPlaceholder(workspaceID)
	if err != nil {
		return nil, err
	}
	if damage := tx.Damage(ws.ID); damage != nil && c.Kind == access.KindRun {
		// Whom it shares its state with is lost, and a refusal could pass for an empty state.
		return nil, &store.DamageError{Label: ws.ID}
	}
	if err := authorize(tx, c, right, ws); err != nil {
		return ws, err
	}
	return ws, tx.Damage(ws.ID)
}

// orgFor finds an organization on which the caller has the right.
func orgFor(tx *store.Tx, c access.Caller, right access.Right, name string) (access.Organization, error) {
	org, err := tx.OrganizationByName(name)
	if err == nil {
		err = c.Require(right, org.Scope())
	}
	return org, named(err, "organization %q", name)
}

// findFor is find for a caller, who must have the right on the workspace.
func (ref Ref) findFor(tx *store.Tx, c access.Caller, right access.Right, read func(id string) (*workspace.Workspace, error)) (*workspace.Workspace, error) {
	if ref.ID == "" {
		if _, err := orgFor(tx, c, access.Know, ref.Org); err != nil {
			return nil, err
		}
	}
	ws, err := ref.find(tx, read)
	if damage, ok := errors.AsType[*store.DamageError](err); ok {
		_, err = authorizeID(tx, c, right, damage.Label)
		return nil, named(err, "workspace %q", ref.Name+ref.ID)
	}
	if err != nil {
		return nil, err
	}
	return ws, named(authorize(tx, c, right, ws), "workspace %q", ref.Name+ref.ID)
}

// readAs checks the caller's right on a workspace, and reads something of it.
func readAs[T any](ctx context.Context, s *Service, c access.Caller, right access.Right, ref Ref, fn func(*store.Tx, *workspace.Workspace) (T, error)) (T, error) {
	return view(ctx, s, func(tx *store.Tx) (none T, err error) {
		ws, err := ref.findFor(tx, c, right, tx.Workspace)
		if err != nil {
			return none, err
		}
		return fn(tx, ws)
	})
}

// readOrgAs checks the caller's right on an organization, and reads something of it.
func readOrgAs[T any](ctx context.Context, s *Service, c access.Caller, right access.Right, orgName string, fn func(*store.Tx, access.Organization) (T, error)) (T, error) {
	return view(ctx, s, func(tx *store.Tx) (none T, err error) {
		org, err := orgFor(tx, c, right, orgName)
		if err != nil {
			return none, err
		}
		return fn(tx, org)
	})
}

// changeOrg checks the caller's right on an organization, locks it, and lets fn change something of it.
func (s *Service) changeOrg(ctx context.Context, c access.Caller, right access.Right, orgName string, fn func(*store.Tx, access.Organization) error) error {
	return s.store.Update(ctx, func(tx *store.Tx) error {
		org, err := orgFor(tx, c, right, orgName)
		if err != nil {
			return err
		}
		if err := tx.LockOrganization(org.ID); err != nil {
			return named(err, "organization %q", orgName)
		}
		return fn(tx, org)
	})
}

// audit records a change in the transaction that makes it. The detail must hold no secret value.
func (s *Service) audit(tx *store.Tx, c access.Caller, scope access.Scope, action, target, detail string) error {
	return tx.AddEvent(access.Event{
		At: s.Now().UTC(), Actor: c.Name, ActorID: c.ID, TokenID: c.TokenID, Action: action, Target: target, Detail: detail, Scope: scope,
	})
}

// audit records a change to the workspace.
func (u *unit) audit(c access.Caller, action, format string, args ...any) error {
	return u.s.audit(u.tx, c, u.ws.Scope(), action, u.ws.Name, fmt.Sprintf(format, args...))
}

// requireProject returns an error unless the project is of the organization, and the caller may put workspaces in it.
func requireProject(tx *store.Tx, c access.Caller, orgID, id string) error {
	project, err := tx.Project(id)
	if err == nil && project.OrgID != orgID {
		err = store.ErrNotFound
	}
	if err == nil {
		err = c.Require(access.Admin, project.Scope())
	}
	if errors.Is(err, access.ErrHidden) && project.IsDefault() {
		return fault.New(fault.Forbidden, "creating a workspace needs admin access to its project, and %s has none to the default project; name another project, or ask an admin to create the workspace", c.Name)
	}
	return named(err, "project %q", id)
}
