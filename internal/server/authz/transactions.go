package authz

import (
	"context"

	"furrow/internal/core/access"
	"furrow/internal/core/workspace"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// ReadWorkspace is ReadWorkspaceAs with the right to read.
func ReadWorkspace[T any](
	ctx context.Context, env *usecase.Env, c access.Caller, ref Ref,
	fn func(*store.Tx, *workspace.Workspace) (T, error),
) (T, error) {
	return ReadWorkspaceAs(ctx, env, c, access.Read, ref, fn)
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

// ReadListed is ReadWorkspace, but gives fn the placeholder of a damaged workspace, as a list shows it.
func ReadListed[T any](
	ctx context.Context, env *usecase.Env, c access.Caller, ref Ref, fn func(*store.Tx, *workspace.Workspace) (T, error),
) (T, error) {
	return usecase.View(ctx, env, func(tx *store.Tx) (none T, err error) {
		ws, err := ref.FindFor(tx, c, access.Read, tx.WorkspaceOrPlaceholder)
		if err != nil {
			return none, err
		}
		return fn(tx, ws)
	})
}

// ReadOrg reads something of an organization for any of its members, so fn must leave out what the caller may not read.
func ReadOrg[T any](
	ctx context.Context, env *usecase.Env, c access.Caller, orgName string,
	fn func(tx *store.Tx, orgID string) (T, error),
) (T, error) {
	return ReadOrgAs(ctx, env, c, access.OrgMember, orgName, func(tx *store.Tx, org access.Organization) (T, error) {
		return fn(tx, org.ID)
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

// Relock locks the organization of what find finds, and calls find again, since the first result may have
// changed before the lock was taken.
func Relock[T any](tx *store.Tx, find func() (T, error), orgID func(T) string) (T, error) {
	found, err := find()
	if err == nil {
		err = tx.LockOrganization(orgID(found))
	}
	if err != nil {
		return found, err
	}
	return find()
}
