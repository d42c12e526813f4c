package store

import "furrow/internal/core/run"

// ConfigVersion finds a configuration version.
func (tx *Tx) ConfigVersion(id string) (*run.ConfigVersion, error) {
	return first(bodies[run.ConfigVersion](tx, `SELECT id, body FROM config_versions WHERE id = $1`, id))
}

// SaveConfigVersion stores a configuration version.
func (tx *Tx) SaveConfigVersion(cv *run.ConfigVersion) error {
	return tx.save(`INSERT INTO config_versions (id, body, workspace_id, created_at) VALUES ($1, $2, $3, $4)
		ON CONFLICT (id) DO UPDATE SET body = $2`,
		cv.ID, cv, cv.WorkspaceID, cv.CreatedAt.UnixMilli())
}

// ConfigVersions reads a part of a workspace's configuration versions, newest first, and counts them all.
func (tx *Tx) ConfigVersions(workspaceID string, offset, limit int) (found []*run.ConfigVersion, total int, err error) {
	total, err = first(column[int](tx, `SELECT COUNT(*) FROM config_versions WHERE workspace_id = $1`, workspaceID))
	if err != nil {
		return nil, 0, err
	}
	found, err = listed(tx, tx.configVersionPlaceholder, `SELECT id, body FROM config_versions WHERE workspace_id = $1
		ORDER BY created_at DESC, id LIMIT $2 OFFSET $3`, workspaceID, limit, offset)
	return found, total, err
}
