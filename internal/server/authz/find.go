package authz

import (
	"errors"
	"fmt"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/workspace"
	"furrow/internal/server/store"
)

// Ref names a workspace or another object, by ID or else by organization and name.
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

// FindFor is Find for a caller, who must have the right on the workspace.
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

// workspaceID finds the workspace of a Ref that has no ID.
func (ref Ref) workspaceID(tx *store.Tx, orgID string) (string, error) {
	id, err := tx.WorkspaceID(orgID, ref.Name)
	if !ref.OrFormer || !errors.Is(err, store.ErrNotFound) {
		return id, err
	}
	renamed, err := tx.Dependents(orgID, store.Link{Kind: store.ToFormerName, Name: ref.Name})
	if err != nil {
		return "", fmt.Errorf("look up the former name: %w", err)
	}
	if len(renamed) == 0 {
		return "", store.ErrNotFound
	}
	return renamed[0].ID, nil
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

// NameNotFound turns the store's ErrNotFound into a refusal that names what was looked for.
// What is hidden from the caller gets the very same refusal.
func NameNotFound(err error, format string, args ...any) error {
	if errors.Is(err, store.ErrNotFound) || errors.Is(err, access.ErrHidden) {
		return fault.New(fault.NotFound, "%s not found", fmt.Sprintf(format, args...))
	}
	return err
}

// Taken returns the refusal of a name that is in use already.
func Taken(noun, name string) error {
	return fault.New(fault.Invalid, "the %s name %s has already been taken; choose another", noun, name)
}
