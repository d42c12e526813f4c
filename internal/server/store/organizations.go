package store

import (
	"database/sql"
	"time"

	"furrow/internal/core/access"
	"furrow/internal/core/pool"
)

// Organization owns workspaces and documents.
type Organization = access.Organization

func (tx *Tx) organizations(where string, args ...any) ([]Organization, error) {
	return collect(tx, func(rows *sql.Rows) (o Organization, err error) {
		err = rows.Scan(&o.ID, &o.Name, &o.Email, &o.AllowForceDelete, instant{&o.CreatedAt})
		return o, err
	}, `SELECT id, name, email, allow_force_delete, created_at FROM organizations WHERE `+where, args...)
}

// instant scans a column of Unix milliseconds, where NULL is the zero time.
type instant struct{ t *time.Time }

func (i instant) Scan(value any) error {
	var n sql.NullInt64
	err := n.Scan(value)
	*i.t = fromMillis(n)
	return err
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

// Organizations lists those that the caller can see, by name.
func (tx *Tx) Organizations(c access.Caller) ([]Organization, error) {
	if c.SiteAdmin {
		return tx.organizations(`NOT deleted ORDER BY name`)
	}
	list, args := inList(nil, append([]string{""}, c.Member...))
	return tx.organizations(`id IN `+list+` ORDER BY name`, args...)
}

// LockOrganization makes changes to the organization's set of documents and workspaces take turns.
func (tx *Tx) LockOrganization(id string) error {
	_, err := first(column[string](tx, `SELECT id FROM organizations WHERE id = $1 AND NOT deleted`+tx.forUpdate(), id))
	return err
}

func (tx *Tx) projects(where string, args ...any) ([]access.Project, error) {
	return collect(tx, func(rows *sql.Rows) (p access.Project, err error) {
		err = rows.Scan(&p.ID, &p.OrgID, &p.Name, &p.Description, instant{&p.CreatedAt})
		return p, err
	}, `SELECT id, org_id, name, description, created_at FROM projects WHERE `+where, args...)
}

// SaveProject stores a project.
func (tx *Tx) SaveProject(p access.Project) error {
	return tx.exec(`INSERT INTO projects (id, org_id, name, description, created_at) VALUES ($1, $2, $3, $4, $5)
		ON CONFLICT (id) DO UPDATE SET name = $3, description = $4`, p.ID, p.OrgID, p.Name, p.Description, p.CreatedAt.UnixMilli())
}

// Project finds a project by ID.
func (tx *Tx) Project(id string) (access.Project, error) { return first(tx.projects(`id = $1`, id)) }

// ProjectByName finds a project, whatever the case of its name.
func (tx *Tx) ProjectByName(orgID, name string) (access.Project, error) {
	return first(tx.projects(`org_id = $1 AND lower(name) = lower($2)`, orgID, name))
}

// Projects lists, by name, the projects that the caller may read, or in which they may read a workspace.
func (tx *Tx) Projects(c access.Caller, orgID string) ([]access.Project, error) {
	if c.Can(access.Read, access.Scope{Org: orgID}) {
		return tx.projects(`org_id = $1 ORDER BY lower(name)`, orgID)
	}
	granted, args := grantedTo(c, []any{orgID})
	return tx.projects(
		`org_id = $1 AND (id IN `+granted+` OR id IN (SELECT project_id FROM workspaces WHERE name IS NOT NULL AND id IN `+
			granted+`))
		ORDER BY lower(name)`,
		args...,
	)
}

// CountWorkspacesIn counts the workspaces of a project.
func (tx *Tx) CountWorkspacesIn(projectID string) (int, error) {
	return first(column[int](tx, `SELECT COUNT(*) FROM workspaces WHERE project_id = $1 AND name IS NOT NULL`, projectID))
}

// DeleteProject deletes a project, the grants on it, and its loan of the default pool.
func (tx *Tx) DeleteProject(id string) error {
	if err := tx.exec(`DELETE FROM grants WHERE target_id = $1`, id); err != nil {
		return err
	}
	if err := tx.exec(`DELETE FROM default_pool_loans WHERE target_id = $1`, id); err != nil {
		return err
	}
	return tx.exec(`DELETE FROM projects WHERE id = $1`, id)
}
