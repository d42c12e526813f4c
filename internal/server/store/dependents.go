package store

import "furrow/internal/core/workspace"

// LockDependents is Dependents, and keeps others from changing those workspaces until the transaction ends.
// It wakes whoever watches the organization, because a status also shows what the link leads to.
func (tx *Tx) LockDependents(orgID string, to Link) ([]*workspace.Workspace, error) {
	tx.notify(orgID)
	return tx.workspaces(linkedTo+` ORDER BY name`+tx.forUpdate(), orgID, string(to.Kind), to.Name)
}

// IsStale reports whether a workspace is stale now, which Invalidate may have made it since it was read.
func (tx *Tx) IsStale(id string) (bool, error) {
	return first(column[bool](tx, `SELECT stale FROM workspaces WHERE id = $1`, id))
}
