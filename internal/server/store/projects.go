package store

import "furrow/internal/core/access"

func (tx *Tx) projects(where string, args ...any) ([]access.Project, error) {
	return collect(tx, func(rows *resultRows) (p access.Project, err error) {
		err = rows.Scan(&p.ID, &p.OrgID, &p.Name, &p.Description, instant{&p.CreatedAt})
		return p, err
	}, `SELECT id, org_id, name, description, created_at FROM projects WHERE `+where, args...)
}

// SaveProject stores a project.
func (tx *Tx) SaveProject(p access.Project) error {
	return tx.exec(`INSERT INTO projects (id, org_id, name, description, created_at) VALUES ($1, $2, $3, $4, $5)
		ON CONFLICT (id) DO UPDATE SET name = $3, description = $4`,
		p.ID, p.OrgID, p.Name, p.Description, p.CreatedAt.UnixMilli())
}

// Project finds a project by ID.
func (tx *Tx) Project(id string) (access.Project, error) { return first(tx.projects(`id = $1`, id)) }

// ProjectByName finds a project, whatever the case of its name.
func (tx *Tx) ProjectByName(orgID, name string) (access.Project, error) {
	return first(tx.projects(`org_id = $1 AND lower(name) = lower($2)`, orgID, name))
}

// Projects lists, by name, the projects that a filter admits, or in which it admits a workspace.
func (tx *Tx) Projects(visible access.Filter) ([]access.Project, error) {
	where := binding(visible.OrgID)
	where.require(`org_id = $1`)
	if !visible.All {
		granted := where.granted(visible)
		ofWorkspaces := `(SELECT project_id FROM workspaces WHERE name IS NOT NULL AND id IN ` + granted + `)`
		where.require(`(id IN ` + granted + ` OR id IN ` + ofWorkspaces + `)`)
	}
	return tx.projects(where.String()+` ORDER BY lower(name)`, where.args...)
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
