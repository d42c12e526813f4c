package store

import "furrow/internal/core/variable"

// Variables reads a workspace's variables.
func (tx *Tx) Variables(workspaceID string) ([]*variable.Variable, error) {
	return bodies[variable.Variable](tx, `SELECT id, body FROM variables WHERE workspace_id = $1`, workspaceID)
}

// SaveVariable stores a variable.
func (tx *Tx) SaveVariable(workspaceID string, v variable.Variable) error {
	return tx.save(
		`INSERT INTO variables (id, body, workspace_id) VALUES ($1, $2, $3) ON CONFLICT (id) DO UPDATE SET body = $2`,
		v.ID, v, workspaceID,
	)
}

// DeleteVariable deletes a variable.
func (tx *Tx) DeleteVariable(id string) error {
	return tx.exec(`DELETE FROM variables WHERE id = $1`, id)
}
