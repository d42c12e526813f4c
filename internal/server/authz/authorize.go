package authz

import (
	"context"
	"errors"

	"furrow/internal/core/access"
	"furrow/internal/core/workspace"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// Authorize returns an error unless the caller has the right on the workspace. Pass it through named.
func Authorize(tx *store.Tx, c access.Caller, right access.Right, ws *workspace.Workspace) error {
	if c.Kind == access.KindRun && c.Run.Org == ws.OrgID && c.Run.Workspace != ws.ID {
		return authorizeRemoteRead(tx, c.Run, right, ws)
	}
	return c.Require(right, ws.Scope())
}

// AuthorizeID is authorize for something that names its workspace by ID. It may have been removed.
func AuthorizeID(tx *store.Tx, c access.Caller, right access.Right, workspaceID string) (*workspace.Workspace, error) {
	ws, err := tx.WorkspaceOrPlaceholder(workspaceID)
	if err != nil {
		return nil, err
	}
	if damage := tx.Damage(ws.ID); damage != nil && c.Kind == access.KindRun {
		// Whom it shares its state with is lost, and a refusal could pass for an empty state.
		return nil, &store.DamageError{Label: ws.ID}
	}
	if err := Authorize(tx, c, right, ws); err != nil {
		return ws, err
	}
	return ws, tx.Damage(ws.ID)
}

// OrgFor finds an organization on which the caller has the right.
func OrgFor(tx *store.Tx, c access.Caller, right access.Right, name string) (access.Organization, error) {
	org, err := tx.OrganizationByName(name)
	if err == nil {
		err = c.Require(right, org.Scope())
	}
	return org, NameNotFound(err, "organization %q", name)
}

// FindFor is find for a caller, who must have the right on the workspace.
func (ref Ref) FindFor(
	tx *store.Tx, c access.Caller, right access.Right, read func(id string) (*workspace.Workspace, error),
) (*workspace.Workspace, error) {
	if ref.ID == "" {
		if _, err := OrgFor(tx, c, access.DiscoverOrg, ref.Org); err != nil {
			return nil, err
		}
	}
	ws, err := ref.Find(tx, read)
	if damage, ok := errors.AsType[*store.DamageError](err); ok {
		_, err = AuthorizeID(tx, c, right, damage.Label)
		return nil, NameNotFound(err, "workspace %q", ref.Name+ref.ID)
	}
	if err != nil {
		return nil, err
	}
	return ws, NameNotFound(Authorize(tx, c, right, ws), "workspace %q", ref.Name+ref.ID)
}

// ReadWorkspaceAs checks the caller's right on a workspace, and reads something of it.
func ReadWorkspaceAs[T any](
	ctx context.Context, env *usecase.Env, c access.Caller, right access.Right, ref Ref,
	fn func(*store.Tx, *workspace.Workspace) (T, error),
) (T, error) {
	return usecase.View(ctx, env, func(tx *store.Tx) (none T, err error) {
		ws, err := ref.FindFor(tx, c, right, tx.Workspace)
		if err != nil {
			return none, err
		}
		return fn(tx, ws)
	})
}

// ReadOrgAs checks the caller's right on an organization, and reads something of it.
func ReadOrgAs[T any](
	ctx context.Context, env *usecase.Env, c access.Caller, right access.Right, orgName string,
	fn func(*store.Tx, access.Organization) (T, error),
) (T, error) {
	return usecase.View(ctx, env, func(tx *store.Tx) (none T, err error) {
		org, err := OrgFor(tx, c, right, orgName)
		if err != nil {
			return none, err
		}
		return fn(tx, org)
	})
}

// ChangeOrg checks the caller's right on an organization, locks it, and lets fn change something of it.
func ChangeOrg(
	ctx context.Context, env *usecase.Env, c access.Caller, right access.Right, orgName string,
	fn func(*store.Tx, access.Organization) error,
) error {
	return env.Store.Update(ctx, func(tx *store.Tx) error {
		org, err := OrgFor(tx, c, right, orgName)
		if err != nil {
			return err
		}
		if err := tx.LockOrganization(org.ID); err != nil {
			return NameNotFound(err, "organization %q", orgName)
		}
		return fn(tx, org)
	})
}
