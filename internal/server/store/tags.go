package store

import (
	"strings"

	"furrow/internal/core/access"
	"furrow/internal/core/search"
	"furrow/internal/core/workspace"
)

// SaveTags makes a stored workspace's labels searchable. It is called whenever they change.
func (tx *Tx) SaveTags(ws *workspace.Workspace) error {
	if err := tx.exec(`DELETE FROM workspace_tags WHERE workspace_id = $1`, ws.ID); err != nil {
		return err
	}
	for name, value := range ws.Labels {
		// PostgreSQL cannot hold a NUL, and no request can search for one.
		if strings.ContainsRune(name+value, 0) {
			continue
		}
		const query = `INSERT INTO workspace_tags (workspace_id, org_id, name, value) VALUES ($1, $2, $3, $4)`
		if err := tx.exec(query, ws.ID, ws.OrgID, name, value); err != nil {
			return err
		}
	}
	return nil
}

const taggedWorkspaces = ` FROM workspace_tags t JOIN workspaces ON workspaces.id = t.workspace_id WHERE ` +
	`t.org_id = $1 AND `

// SearchTags reads a part of the tags on the workspaces that the filter admits, by name, and counts them all.
func (tx *Tx) SearchTags(visible access.Filter, q search.TagQuery) (found []search.Tag, total int, err error) {
	where := inOrganization(visible)
	if q.Text != "" {
		where.like("t.name", "%"+literal(q.Text)+"%")
	}
	if q.NotOn != "" {
		where.require("t.name NOT IN (SELECT name FROM workspace_tags WHERE workspace_id = " + where.arg(q.NotOn) + ")")
	}
	total, err = first(column[int](tx, `SELECT COUNT(DISTINCT t.name)`+taggedWorkspaces+where.String(), where.args...))
	if err != nil {
		return nil, 0, err
	}
	query := `SELECT t.name, COUNT(*)` + taggedWorkspaces + where.String() + ` GROUP BY t.name ORDER BY t.name` +
		where.window(q.Offset, q.Limit)
	found, err = collect(tx, func(rows *resultRows) (t search.Tag, err error) {
		err = rows.Scan(&t.Name, &t.Workspaces)
		return t, err
	}, query, where.args...)
	return found, total, err
}

// TaggedWorkspaces lists the IDs of the workspaces that the filter admits and that have one of the tags.
func (tx *Tx) TaggedWorkspaces(visible access.Filter, names []string) ([]string, error) {
	where := inOrganization(visible)
	where.oneOf("t.name", names)
	return column[string](
		tx, `SELECT DISTINCT t.workspace_id`+taggedWorkspaces+where.String()+` ORDER BY t.workspace_id`, where.args...,
	)
}
