package pools

import (
	"context"
	"fmt"
	"slices"

	"furrow/internal/core/access"
	"furrow/internal/core/pool"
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

// Pool is a pool with the IDs of the workspaces and projects that it names, less those that the caller may not see.
type Pool struct {
	protocol.Pool
	Org                                   string
	WorkspaceIDs, ProjectIDs, ExcludedIDs []string
	// UserIDs are the workspaces that ask for the pool.
	UserIDs []string
}

func poolScope(p *pool.Pool) access.Scope { return access.Scope{Org: p.OrgID} }

// findPool reads a pool, for a caller who has the right on its organization. Every organization has the name "default"
// for the default pool. That pool serves them all, so only site admins find it here; defaultpool.go lends it.
func findPool(tx *store.Tx, c access.Caller, right access.Right, ref authz.Ref) (*pool.Pool, error) {
	if namesDefault(ref) {
		if _, err := authz.OrgFor(tx, c, access.OrgMember, ref.Org); err != nil {
			return nil, err
		}
		return inputs.DefaultPool(), c.Require(access.SiteAdmin, access.Scope{})
	}
	p, err := authz.LookUp(tx, c, ref, tx.Pool, tx.PoolByName)
	if err == nil {
		err = c.Require(right, poolScope(p))
	}
	return p, authz.NameNotFound(err, "pool %q", ref.Name+ref.ID)
}

// readPool checks the caller's right on a pool, and passes the pool to fn.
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
	if err != nil {
		return d, fmt.Errorf("read the organization: %w", err)
	}
	d.Org = org.Name
	users, err := tx.PoolUsers(c.Readable(p.OrgID), p, maxPoolList)
	if err != nil {
		return d, fmt.Errorf("list the pool's workspaces: %w", err)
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
