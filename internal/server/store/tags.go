package store

import (
	"database/sql"
	"strings"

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
		if err := tx.exec(`INSERT INTO workspace_tags (workspace_id, org_id, name, value) VALUES ($1, $2, $3, $4)`, ws.ID, ws.OrgID, name, value); err != nil {
			return err
		}
	}
	return nil
}

// Tag is a label's key, with the number of workspaces that have it.
type Tag struct {
	Name       string
	Workspaces int
}

func scanTag(rows *sql.Rows) (t Tag, err error) {
	err = rows.Scan(&t.Name, &t.Workspaces)
	return t, err
}
