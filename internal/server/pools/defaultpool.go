package pools

import (
	"context"
	"fmt"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/pool"
	"furrow/internal/protocol"
	"furrow/internal/server/authz"
	"furrow/internal/server/store"
)

// The default pool's workers and tokens belong to the server. Each organization has its own record of the projects and
// workspaces that the pool is lent to.

func namesDefault(ref authz.Ref) bool { return ref.ID == "" && ref.Name == pool.DefaultName }

func (s *Service) describeDefaultPool(tx *store.Tx, c access.Caller, orgID string) (Pool, error) {
	p, err := tx.DefaultPool(orgID)
	if err != nil {
		return Pool{}, fmt.Errorf("read the default pool's loans: %w", err)
	}
	return s.describePool(tx, c, p)
}

// lendDefaultPool changes which of an organization's workspaces may use the default pool.
func (s *Service) lendDefaultPool(
	ctx context.Context, c access.Caller, orgName string, change protocol.PoolChange,
) (changed Pool, err error) {
	err = authz.ChangeOrg(ctx, s.Env, c, access.ManagePools, orgName, func(tx *store.Tx, org access.Organization) error {
		p, err := tx.DefaultPool(org.ID)
		if err != nil {
			return fmt.Errorf("read the default pool's loans: %w", err)
		}
		if err := checkLender(c, p, change); err != nil {
			return err
		}
		if err := setAdmission(tx, p, change); err != nil {
			return err
		}
		if err := tx.SaveDefaultPool(p, s.Now()); err != nil {
			return fmt.Errorf("save the default pool's loans: %w", err)
		}
		changed, err = s.auditPool(tx, c, p, "pool.update")
		return err
	})
	return changed, err
}

// checkLender limits a caller who is not a site admin to organizations that already have a loan of the default pool.
func checkLender(c access.Caller, p *pool.Pool, change protocol.PoolChange) error {
	switch {
	case change.Name != nil && *change.Name != pool.DefaultName:
		return errDefaultPool
	case c.Can(access.SiteAdmin, access.Scope{}):
		return nil
	case !p.Lent():
		return fault.New(fault.Forbidden,
			"the default pool is lent to nothing in this organization, so only a site admin can lend it")
	case change.AllWorkspaces != nil && *change.AllWorkspaces && !p.AllWorkspaces:
		return fault.New(fault.Forbidden,
			"only a site admin can lend the default pool to all projects at once; name each with --project")
	}
	return nil
}

var errDefaultPool = fault.New(fault.Invalid,
	"the default pool cannot be renamed or deleted; to leave it empty, "+
		"revoke its tokens and start servers with --workers 0")
