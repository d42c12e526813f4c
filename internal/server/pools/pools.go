package pools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/ident"
	"furrow/internal/core/pool"
	"furrow/internal/core/ptr"
	"furrow/internal/protocol"
	"furrow/internal/server/authz"
	"furrow/internal/server/inputs"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

const (
	// maxPools is how many pools an organization may have.
	maxPools = 200
	// maxPoolList is the most entries in each of a pool's lists, and the most users that are shown.
	maxPoolList = 1000
)

// Pool is a pool with the IDs of what it names. All that the caller may not see is left out.
type Pool struct {
	protocol.Pool
	Org                                   string
	WorkspaceIDs, ProjectIDs, ExcludedIDs []string
	// UserIDs are the workspaces that ask for the pool.
	UserIDs []string
}

func poolScope(p *pool.Pool) access.Scope { return access.Scope{Org: p.OrgID} }

// find reads a pool on whose organization the caller has the right. The default pool serves every
// organization, so only site admins find it here; defaultpool.go lends it.
func findPool(tx *store.Tx, c access.Caller, right access.Right, ref authz.Ref) (p *pool.Pool, err error) {
	if ref.ID != "" {
		p, err = tx.Pool(ref.ID)
	} else if org, orgErr := authz.OrgFor(tx, c, access.OrgMember, ref.Org); orgErr != nil {
		return nil, orgErr
	} else if ref.Name == pool.DefaultName {
		return inputs.DefaultPool(), c.Require(access.SiteAdmin, access.Scope{})
	} else {
		p, err = tx.PoolByName(org.ID, ref.Name)
	}
	if err == nil {
		err = c.Require(right, poolScope(p))
	}
	return p, authz.NameNotFound(err, "pool %q", ref.Name+ref.ID)
}

func readPool[T any](
	ctx context.Context, env *usecase.Env, c access.Caller, right access.Right, ref authz.Ref,
	fn func(*store.Tx, *pool.Pool) (T, error),
) (T, error) {
	return usecase.View(ctx, env, func(tx *store.Tx) (none T, err error) {
		p, err := findPool(tx, c, right, ref)
		if err != nil {
			return none, err
		}
		return fn(tx, p)
	})
}

// changePool lets those who manage an organization's pools change one, under the organization's lock.
func (s *Service) changePool(
	ctx context.Context, c access.Caller, ref authz.Ref, fn func(*store.Tx, *pool.Pool) error,
) error {
	return s.Store.Update(ctx, func(tx *store.Tx) error {
		p, err := findPool(tx, c, access.ManagePools, ref)
		if err == nil && p.OrgID != "" {
			if err = authz.NameNotFound(tx.LockOrganization(p.OrgID), "pool %q", p.Name); err == nil {
				p, err = findPool(tx, c, access.ManagePools, ref)
			}
		}
		if err != nil {
			return err
		}
		return fn(tx, p)
	})
}

func visiblePools(tx *store.Tx, c access.Caller, orgID string) ([]*pool.Pool, error) {
	pools, err := tx.Pools(orgID)
	if c.Can(access.SiteAdmin, access.Scope{}) {
		pools = slices.Insert(pools, 0, inputs.DefaultPool())
	}
	return pools, err
}

// Pools lists an organization's pools by name, after the default pool if the caller manages pools.
func (s *Service) Pools(ctx context.Context, c access.Caller, orgName string) ([]Pool, error) {
	return authz.ReadOrg(ctx, s.Env, c, orgName, func(tx *store.Tx, orgID string) ([]Pool, error) {
		pools, err := tx.Pools(orgID)
		if err != nil {
			return nil, fmt.Errorf("read the pools: %w", err)
		}
		described := make([]Pool, len(pools))
		for i, p := range pools {
			described[i], err = s.describePool(tx, c, p)
			if err != nil {
				return nil, err
			}
		}
		if !c.Can(access.ManagePools, access.Scope{Org: orgID}) {
			return described, nil
		}
		lent, err := s.describeDefaultPool(tx, c, orgID)
		return slices.Insert(described, 0, lent), err
	})
}

// Pool reads a pool.
func (s *Service) Pool(ctx context.Context, c access.Caller, ref authz.Ref) (Pool, error) {
	if namesDefault(ref) {
		describe := func(tx *store.Tx, org access.Organization) (Pool, error) {
			return s.describeDefaultPool(tx, c, org.ID)
		}
		return authz.ReadOrgAs(ctx, s.Env, c, access.ManagePools, ref.Org, describe)
	}
	return readPool(ctx, s.Env, c, access.OrgMember, ref, func(tx *store.Tx, p *pool.Pool) (Pool, error) {
		return s.describePool(tx, c, p)
	})
}

func (s *Service) describePool(tx *store.Tx, c access.Caller, p *pool.Pool) (Pool, error) {
	d := Pool{Pool: protocol.Pool{ID: p.ID, Name: p.Name, CreatedAt: p.CreatedAt, AllWorkspaces: p.AllWorkspaces}}
	if err := measurePool(s.Env, tx, &d.Pool); err != nil {
		return d, err
	}
	org, err := tx.Organization(p.OrgID)
	d.Org = org.Name
	if err != nil {
		return d, err
	}
	users, err := tx.PoolUsers(c, p, maxPoolList)
	if err != nil {
		return d, err
	}
	for _, user := range users {
		d.UserIDs = append(d.UserIDs, user.ID)
	}
	d.WorkspaceIDs, d.Workspaces, err = poolEntries(tx, c, p.Workspaces, findWorkspaceEntry(p.OrgID))
	if err != nil {
		return d, err
	}
	d.ExcludedIDs, d.Excluded, err = poolEntries(tx, c, p.Excluded, findWorkspaceEntry(p.OrgID))
	if err != nil {
		return d, err
	}
	d.ProjectIDs, d.Projects, err = poolEntries(tx, c, p.Projects, findProjectEntry(p.OrgID))
	return d, err
}

// entryFinder finds a workspace or a project of one organization, by ID or else by name.
type entryFinder func(tx *store.Tx, key string) (scope access.Scope, name string, err error)

func findWorkspaceEntry(orgID string) entryFinder {
	return func(tx *store.Tx, key string) (access.Scope, string, error) {
		ws, err := tx.Workspace(key)
		if errors.Is(err, store.ErrNotFound) {
			var id string
			id, err = tx.WorkspaceID(orgID, key)
			if err == nil {
				ws, err = tx.Workspace(id)
			}
		}
		if err != nil || ws.Removed || ws.OrgID != orgID {
			return access.Scope{}, "", authz.NameNotFound(cmp.Or(err, store.ErrNotFound), "workspace %q", key)
		}
		return ws.Scope(), ws.Name, nil
	}
}

func findProjectEntry(orgID string) entryFinder {
	return func(tx *store.Tx, key string) (access.Scope, string, error) {
		project, err := tx.Project(key)
		if errors.Is(err, store.ErrNotFound) {
			project, err = tx.ProjectByName(orgID, key)
		}
		if err != nil || project.OrgID != orgID {
			return access.Scope{}, "", authz.NameNotFound(cmp.Or(err, store.ErrNotFound), "project %q", key)
		}
		return project.Scope(), project.Name, nil
	}
}

// poolEntries returns those of a list's entries that still exist, and that the caller may know of.
func poolEntries(tx *store.Tx, c access.Caller, list []string, find entryFinder) (ids, names []string, err error) {
	for _, id := range list {
		scope, name, err := find(tx, id)
		if err != nil && !fault.Is(err, fault.NotFound) {
			return nil, nil, err
		}
		if err == nil && (c.Can(access.Read, scope) || c.Can(access.ManagePools, access.Scope{Org: scope.Org})) {
			ids = append(ids, id)
			names = append(names, name)
		}
	}
	return ids, names, nil
}

// CreatePool makes a pool. It admits no workspace unless the change says so.
func (s *Service) CreatePool(
	ctx context.Context, c access.Caller, orgName string, change protocol.PoolChange,
) (created Pool, err error) {
	err = authz.ChangeOrg(ctx, s.Env, c, access.ManagePools, orgName, func(tx *store.Tx, org access.Organization) error {
		pools, err := tx.Pools(org.ID)
		if err != nil || len(pools) >= maxPools {
			if err != nil {
				return err
			}
			return fault.New(fault.Invalid, "an organization may have %d pools; delete one first", maxPools)
		}
		created, err = s.savePool(tx, c, &pool.Pool{
			ID:        ident.New("apool"),
			OrgID:     org.ID,
			CreatedAt: s.Now().UTC(),
		}, change, "pool.create")
		return err
	})
	return created, err
}

var errDefaultPool = fault.New(fault.Invalid,
	"the default pool cannot be renamed or deleted; to leave it empty, "+
		"revoke its tokens and start servers with --workers 0")

// UpdatePool changes a pool. A workspace that it no longer admits loses its runs that are not under way.
func (s *Service) UpdatePool(
	ctx context.Context, c access.Caller, ref authz.Ref, change protocol.PoolChange,
) (changed Pool, err error) {
	if namesDefault(ref) {
		return s.lendDefaultPool(ctx, c, ref.Org, change)
	}
	err = s.changePool(ctx, c, ref, func(tx *store.Tx, p *pool.Pool) (err error) {
		changed, err = s.savePool(tx, c, p, change, "pool.update")
		return err
	})
	return changed, err
}

func (s *Service) savePool(
	tx *store.Tx, c access.Caller, p *pool.Pool, change protocol.PoolChange, action string,
) (Pool, error) {
	if err := renamePool(tx, p, ptr.Deref(change.Name, p.Name)); err != nil {
		return Pool{}, err
	}
	if err := setAdmission(tx, p, change); err != nil {
		return Pool{}, err
	}
	if err := tx.SavePool(p); err != nil {
		return Pool{}, err
	}
	for _, key := range []string{p.ID, p.Name} {
		if err := tx.Invalidate(p.OrgID, store.Link{Kind: store.ToPool, Name: key}, s.Now()); err != nil {
			return Pool{}, err
		}
	}
	return s.auditPool(tx, c, p, action)
}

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

// auditPool records whom a changed pool admits, and describes it.
func (s *Service) auditPool(tx *store.Tx, c access.Caller, p *pool.Pool, action string) (Pool, error) {
	d, err := s.describePool(tx, c, p)
	if err != nil {
		return d, err
	}
	detail := fmt.Sprintf("all workspaces %t, workspaces %v, projects %v, excluded %v",
		d.AllWorkspaces, d.Workspaces, d.Projects, d.Excluded)
	return d, s.RecordAudit(tx, c, poolScope(p), action, p.Name, detail)
}

func renamePool(tx *store.Tx, p *pool.Pool, name string) error {
	if err := pool.CheckName(name); err != nil || name == p.Name {
		return err
	}
	if other, err := usecase.Optional(tx.PoolByName(p.OrgID, name)); other != nil || err != nil {
		if err != nil {
			return err
		}
		return fault.New(fault.Invalid, "the name %s has already been taken", name)
	}
	if used, err := tx.Used(p.OrgID, store.Link{Kind: store.ToPool, Name: p.Name}); used || err != nil {
		if err != nil {
			return err
		}
		return fault.New(fault.Conflict, "pool %s cannot be renamed while a workspace's spec.pool names it", p.Name)
	}
	p.Name = name
	return nil
}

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

// DeletePool deletes a pool and its tokens, unless it is in use.
func (s *Service) DeletePool(ctx context.Context, c access.Caller, ref authz.Ref) error {
	return s.changePool(ctx, c, ref, func(tx *store.Tx, p *pool.Pool) error {
		if p.ID == pool.DefaultID {
			return errDefaultPool
		}
		// A workspace that the caller cannot read counts too.
		users, err := tx.PoolUsers(access.Caller{SiteAdmin: true}, p, 1)
		if err != nil {
			return err
		}
		if len(users) > 0 {
			if _, err := authz.AuthorizeID(tx, c, access.Read, users[0].ID); err != nil {
				return fault.New(fault.Conflict,
					"a workspace that %s may not read uses pool %s; ask an owner of the organization to give it another",
					c.Name, p.Name)
			}
			return fault.New(fault.Conflict, "workspace %s uses pool %s; give it another first", users[0].Name, p.Name)
		}
		// Without its token, a worker could not hand in an apply's state.
		if working, err := tx.PoolHasJobs(p.ID); working || err != nil {
			if err != nil {
				return err
			}
			return fault.New(fault.Conflict,
				"a worker of pool %s has not handed in its job; wait for it, or release the workspace's hold", p.Name)
		}
		if err := tx.DeletePool(p.ID); err != nil {
			return err
		}
		return s.RecordAudit(tx, c, poolScope(p), "pool.delete", p.Name, "")
	})
}
