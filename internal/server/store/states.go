package store

import (
	"math"

	"furrow/internal/core/state"
)

// StateVersion finds a state version.
func (tx *Tx) StateVersion(id string) (*state.Version, error) {
	return first(bodies[state.Version](tx, `SELECT id, body FROM state_versions WHERE id = $1`, id))
}

// StateVersions reads a part of a workspace's uploaded state versions.
func (tx *Tx) StateVersions(workspaceID string, w Window) ([]*state.Version, error) {
	return listed(tx, tx.stateVersionPlaceholder, `SELECT id, body FROM state_versions
		WHERE workspace_id = $1 AND NOT pending
		AND seq < COALESCE((SELECT seq FROM state_versions WHERE id = $2), $3) ORDER BY seq DESC LIMIT $4 OFFSET $5`,
		workspaceID, w.After, int64(math.MaxInt64), w.Limit, w.Offset)
}

// CountStateVersions counts what StateVersions can return.
func (tx *Tx) CountStateVersions(workspaceID string) (int, error) {
	return first(column[int](tx, `SELECT COUNT(*) FROM state_versions WHERE workspace_id = $1 AND NOT pending`,
		workspaceID))
}

// SaveStateVersion stores a state version as its workspace's newest.
func (tx *Tx) SaveStateVersion(v *state.Version) error {
	return tx.save(`INSERT INTO state_versions (id, body, workspace_id, pending, seq)
		VALUES ($1, $2, $3, $4, (SELECT COALESCE(MAX(seq), 0) + 1 FROM state_versions WHERE workspace_id = $3))
		ON CONFLICT (id) DO UPDATE SET body = $2, pending = $4, seq = excluded.seq`, v.ID, v, v.WorkspaceID, v.Pending)
}
