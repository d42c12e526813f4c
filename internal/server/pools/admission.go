package pools

import (
	"slices"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/pool"
	"furrow/internal/protocol"
	"furrow/internal/server/authz"
	"furrow/internal/server/store"
)

// A pool has three lists: the workspaces and the projects that it admits, and the workspaces that it excludes.

// setAdmission changes which workspaces the pool admits.
func setAdmission(tx *store.Tx, p *pool.Pool, change protocol.PoolChange) error {
	if change.AllWorkspaces != nil {
		p.AllWorkspaces = *change.AllWorkspaces
	}
	if err := setPoolList(tx, &p.Workspaces, change.Workspaces, findWorkspaceEntry(p.OrgID)); err != nil {
		return err
	}
	if err := setPoolList(tx, &p.Excluded, change.Excluded, findWorkspaceEntry(p.OrgID)); err != nil {
		return err
	}
	return setPoolList(tx, &p.Projects, change.Projects, findProjectEntry(p.OrgID))
}

// setPoolList replaces a list by the IDs of the given names or IDs. With nil, it keeps the list.
func setPoolList(tx *store.Tx, list, given *[]string, find entryFinder) error {
	if given == nil {
		return nil
	}
	// An upgrade may have lent the default pool to more projects than this, and that list must be able to shrink.
	if len(*given) > max(maxPoolList, len(*list)) {
		return fault.New(fault.Invalid, "a pool's list may have %d entries; admit projects rather than workspaces",
			maxPoolList)
	}
	*list = nil
	for _, key := range *given {
		scope, _, err := find(tx, key)
		if err != nil {
			return err
		}
		if !slices.Contains(*list, scope.ID()) {
			*list = append(*list, scope.ID())
		}
	}
	return nil
}

// entryFinder finds a workspace or a project of one organization, by ID or else by name.
type entryFinder func(tx *store.Tx, key string) (scope access.Scope, name string, err error)

func findWorkspaceEntry(orgID string) entryFinder {
	return func(tx *store.Tx, key string) (access.Scope, string, error) {
		ws, err := authz.WorkspaceIn(tx, orgID, key)
		if err != nil {
			return access.Scope{}, "", err
		}
		return ws.Scope(), ws.Name, nil
	}
}

func findProjectEntry(orgID string) entryFinder {
	return func(tx *store.Tx, key string) (access.Scope, string, error) {
		project, err := authz.ProjectIn(tx, orgID, key)
		if err != nil {
			return access.Scope{}, "", err
		}
		return project.Scope(), project.Name, nil
	}
}

// poolEntries returns the entries of a list that still exist, and that the caller may know of.
func poolEntries(tx *store.Tx, c access.Caller, list []string, find entryFinder) (ids, names []string, err error) {
	for _, id := range list {
		scope, name, err := find(tx, id)
		if fault.Is(err, fault.NotFound) {
			continue
		}
		if err != nil {
			return nil, nil, err
		}
		if scope.ID() != id {
			// The entry is gone, and something else has its ID as a name.
			continue
		}
		if c.Can(access.Read, scope) || c.Can(access.ManagePools, access.Scope{Org: scope.Org}) {
			ids = append(ids, id)
			names = append(names, name)
		}
	}
	return ids, names, nil
}
