package store

import "math"

// NewestPreviews lists the IDs of an organization's previews, newest first, after the one with the given ID.
func (tx *Tx) NewestPreviews(orgID, after string, limit int) ([]string, error) {
	return column[string](tx, `SELECT id FROM previews WHERE org_id = $1
		AND (created_at, id) < (COALESCE((SELECT created_at FROM previews WHERE id = $2), $3), $2)
		ORDER BY created_at DESC, id DESC LIMIT $4`, orgID, after, int64(math.MaxInt64), limit)
}
