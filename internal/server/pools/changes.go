package pools

import (
	"context"
	"fmt"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/ident"
	"furrow/internal/core/pool"
	"furrow/internal/core/ptr"
	"furrow/internal/protocol"
	"furrow/internal/server/authz"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// CreatePool makes a pool. It admits no workspace unless the change says so.
func (s *Service) CreatePool(
	ctx context.Context, c access.Caller, orgName string, change protocol.PoolChange,
) (created Pool, err error) {
	err = authz.ChangeOrg(ctx, s.Env, c, access.ManagePools, orgName, func(tx *store.Tx, org access.Organization) error {
		pools, err := tx.Pools(org.ID)
		if err != nil {
			return fmt.Errorf("read the pools: %w", err)
		}
		if len(pools) >= maxPools {
			return fault.New(fault.Invalid, "an organization may have %d pools; delete one first", maxPools)
		}
		p := &pool.Pool{ID: ident.New("apool"), OrgID: org.ID, CreatedAt: s.Now().UTC()}
		created, err = s.savePool(tx, c, p, change, "pool.create")
		return err
	})
	return created, err
}

// UpdatePool changes a pool. If the pool no longer admits a workspace, the runs of that workspace which have not
// started are ended.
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
		return Pool{}, fmt.Errorf("save the pool: %w", err)
	}
	for _, key := range []string{p.ID, p.Name} {
		if err := tx.Invalidate(p.OrgID, store.Link{Kind: store.ToPool, Name: key}, s.Now()); err != nil {
			return Pool{}, fmt.Errorf("invalidate the pool's workspaces: %w", err)
		}
	}
	return s.auditPool(tx, c, p, action)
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
	if err := pool.CheckName(name); err != nil {
		return err
	}
	if name == p.Name {
		return nil
	}
	namesake, err := usecase.Optional(tx.PoolByName(p.OrgID, name))
	if err != nil {
		return fmt.Errorf("look for a pool of the same name: %w", err)
	}
	if namesake != nil {
		return fault.New(fault.Invalid, "the name %s has already been taken", name)
	}
	used, err := tx.Used(p.OrgID, store.Link{Kind: store.ToPool, Name: p.Name})
	if err != nil {
		return fmt.Errorf("look for workspaces that name the pool: %w", err)
	}
	if used {
		return fault.New(fault.Conflict, "pool %s cannot be renamed while a workspace's spec.pool names it", p.Name)
	}
	p.Name = name
	return nil
}

// DeletePool deletes a pool and its tokens, unless it is in use.
func (s *Service) DeletePool(ctx context.Context, c access.Caller, ref authz.Ref) error {
	return s.changePool(ctx, c, ref, func(tx *store.Tx, p *pool.Pool) error {
		if p.ID == pool.DefaultID {
			return errDefaultPool
		}
		if err := checkUnused(tx, c, p); err != nil {
			return err
		}
		if err := tx.DeletePool(p.ID); err != nil {
			return fmt.Errorf("delete the pool: %w", err)
		}
		return s.RecordAudit(tx, c, poolScope(p), "pool.delete", p.Name, "")
	})
}

// checkUnused returns an error if a workspace asks for the pool, or if one of its workers has a job.
func checkUnused(tx *store.Tx, c access.Caller, p *pool.Pool) error {
	// A workspace that the caller cannot read counts too.
	users, err := tx.PoolUsers(access.Everything(p.OrgID), p, 1)
	if err != nil {
		return fmt.Errorf("list the pool's workspaces: %w", err)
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
	working, err := tx.PoolHasJobs(p.ID)
	if err != nil {
		return fmt.Errorf("look for the pool's jobs: %w", err)
	}
	if working {
		return fault.New(fault.Conflict,
			"a worker of pool %s has not handed in its job; wait for it, or release the workspace's hold", p.Name)
	}
	return nil
}

// changePool checks that the caller manages the organization's pools, and lets fn change the pool.
func (s *Service) changePool(
	ctx context.Context, c access.Caller, ref authz.Ref, fn func(*store.Tx, *pool.Pool) error,
) error {
	return s.Store.Update(ctx, func(tx *store.Tx) error {
		p, err := lockPool(tx, c, ref)
		if err != nil {
			return err
		}
		return fn(tx, p)
	})
}

// lockPool finds a pool under its organization's lock. The default pool has no organization to lock.
func lockPool(tx *store.Tx, c access.Caller, ref authz.Ref) (*pool.Pool, error) {
	find := func() (*pool.Pool, error) { return findPool(tx, c, access.ManagePools, ref) }
	if namesDefault(ref) {
		return find()
	}
	p, err := authz.Relock(tx, find, func(p *pool.Pool) string { return p.OrgID })
	return p, authz.NameNotFound(err, "pool %q", ref.Name+ref.ID)
}
