package store

import (
	"database/sql"
	"fmt"
	"time"

	"furrow/internal/core/access"
	"furrow/internal/core/pool"
)

// Organization owns workspaces and documents.
type Organization = access.Organization

func (tx *Tx) organizations(where string, args ...any) ([]Organization, error) {
	return collect(tx, func(rows *resultRows) (o Organization, err error) {
		err = rows.Scan(&o.ID, &o.Name, &o.Email, &o.AllowForceDelete, instant{&o.CreatedAt})
		return o, err
	}, `SELECT id, name, email, allow_force_delete, created_at FROM organizations WHERE `+where, args...)
}

// instant scans a column of Unix milliseconds, where NULL is the zero time.
type instant struct{ t *time.Time }

func (i instant) Scan(value any) error {
	var n sql.NullInt64
	if err := n.Scan(value); err != nil {
		return fmt.Errorf("read a time: %w", err)
	}
	*i.t = fromMillis(n)
	return nil
}

// AddOrganization creates an organization with its owners team and its default project, which is
// lent the default pool. It reports whether the name was free.
func (tx *Tx) AddOrganization(o Organization) (added bool, err error) {
	ids, err := column[string](
		tx, `INSERT INTO organizations (id, name, email, created_at, allow_force_delete) VALUES ($1, $2, $3, $4, $5)
		ON CONFLICT (name) DO NOTHING RETURNING id`,
		o.ID, o.Name, o.Email, o.CreatedAt.UnixMilli(), o.AllowForceDelete,
	)
	if err != nil || len(ids) == 0 {
		return false, err
	}
	if err := tx.SaveProject(access.Project{
		ID:        access.DefaultProjectID(o.ID),
		OrgID:     o.ID,
		Name:      access.DefaultProject,
		CreatedAt: o.CreatedAt,
	}); err != nil {
		return false, err
	}
	if err := tx.addLoan(o.ID, pool.Loan{Kind: pool.ToProject, TargetID: access.DefaultProjectID(o.ID)}); err != nil {
		return false, err
	}
	return true, tx.SaveTeam(access.Team{
		ID:        access.OwnersTeamID(o.ID),
		OrgID:     o.ID,
		Name:      access.OwnersTeam,
		CreatedAt: o.CreatedAt,
	})
}

// UpdateOrganization stores an organization's settings.
func (tx *Tx) UpdateOrganization(o Organization) error {
	return tx.exec(`UPDATE organizations SET name = $2, email = $3, allow_force_delete = $4 WHERE id = $1`,
		o.ID, o.Name, o.Email, o.AllowForceDelete)
}

// OrganizationByName finds an organization.
func (tx *Tx) OrganizationByName(name string) (Organization, error) {
	return first(tx.organizations(`name = $1 AND NOT deleted`, name))
}

// Organization finds an organization by ID.
func (tx *Tx) Organization(id string) (Organization, error) {
	return first(tx.organizations(`id = $1`, id))
}

// Organizations lists those that a filter admits, by name.
func (tx *Tx) Organizations(visible access.OrgFilter) ([]Organization, error) {
	if visible.All {
		return tx.organizations(`NOT deleted ORDER BY name`)
	}
	where := binding()
	where.require(`id IN ` + where.list(visible.IDs))
	return tx.organizations(where.String()+` ORDER BY name`, where.args...)
}

// LockOrganization makes changes to the organization's set of documents and workspaces take turns.
func (tx *Tx) LockOrganization(id string) error {
	_, err := first(column[string](tx, `SELECT id FROM organizations WHERE id = $1 AND NOT deleted`+tx.forUpdate(), id))
	return err
}
