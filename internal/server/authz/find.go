package authz

import (
	"context"
	"errors"
	"fmt"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/workspace"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// ReadListed is read, but gives fn the placeholder of a damaged workspace, as a list would have it.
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

func Taken(noun, name string) error {
	return fault.New(fault.Invalid, "the %s name %s has already been taken; choose another", noun, name)
}

// LookUp finds what a Ref names, by ID or else by name within an organization that the caller can see.
func LookUp[T any](
	tx *store.Tx, c access.Caller, ref Ref, byID func(id string) (T, error),
	byName func(orgID, name string) (T, error),
) (none T, err error) {
	if ref.ID != "" {
		return byID(ref.ID)
	}
	org, err := OrgFor(tx, c, access.OrgMember, ref.Org)
	if err != nil {
		return none, err
	}
	return byName(org.ID, ref.Name)
}

// Relock locks the organization of what find finds, and finds it again as it then is.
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

// workspaceID finds the workspace of a Ref that has no ID.
func (ref Ref) workspaceID(tx *store.Tx, orgID string) (string, error) {
	id, err := tx.WorkspaceID(orgID, ref.Name)
	if !ref.OrFormer || !errors.Is(err, store.ErrNotFound) {
		return id, err
	}
	renamed, err := tx.Dependents(orgID, store.Link{Kind: store.ToFormerName, Name: ref.Name})
	if len(renamed) == 0 {
		if err != nil {
			return "", err
		}
		return "", store.ErrNotFound
	}
	return renamed[0].ID, nil
}

// NameNotFound turns the store's ErrNotFound into a refusal that names what was looked for.
// What is hidden from the caller gets the very same refusal.
func NameNotFound(err error, format string, args ...any) error {
	if errors.Is(err, store.ErrNotFound) || errors.Is(err, access.ErrHidden) {
		return fault.New(fault.NotFound, "%s not found", fmt.Sprintf(format, args...))
	}
	return err
}

// Ref names a workspace, by ID or else by organization and name.
type Ref struct {
	Org, Name, ID string
	// OrFormer also finds a workspace that had the name until it was renamed.
	OrFormer bool
}

func findOrg(tx *store.Tx, name string) (store.Organization, error) {
	org, err := tx.OrganizationByName(name)
	return org, NameNotFound(err, "organization %q", name)
}

// Find reads the workspace with read, which may lock it. A removed workspace is not found.
func (ref Ref) Find(tx *store.Tx, read func(id string) (*workspace.Workspace, error)) (*workspace.Workspace, error) {
	id := ref.ID
	if id == "" {
		org, err := findOrg(tx, ref.Org)
		if err != nil {
			return nil, err
		}
		id, err = ref.workspaceID(tx, org.ID)
		if err != nil {
			return nil, NameNotFound(err, "workspace %q", ref.Name)
		}
	}
	ws, err := read(id)
	if err == nil && ws.Removed {
		err = store.ErrNotFound
	}
	return ws, NameNotFound(err, "workspace %q", ref.Name+ref.ID)
}

// ReadWorkspace checks the caller's right, and reads something of a workspace.
func ReadWorkspace[T any](
	ctx context.Context, env *usecase.Env, c access.Caller, ref Ref,
	fn func(*store.Tx, *workspace.Workspace) (T, error),
) (T, error) {
	return ReadWorkspaceAs(ctx, env, c, access.Read, ref, fn)
}
