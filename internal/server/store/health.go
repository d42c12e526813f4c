package store

import (
	"context"
	"time"
)

// Kind names the database.
func (s *Store) Kind() string {
	if s.postgres {
		return "PostgreSQL"
	}
	return "SQLite"
}

// SomeInPhase names a few of the workspaces in a phase, as ORGANIZATION/NAME.
func (tx *Tx) SomeInPhase(phase string, limit int) ([]string, error) {
	return column[string](tx, `SELECT o.name || '/' || w.name FROM workspaces w JOIN organizations o ON o.id = w.org_id
		WHERE w.phase = $1 AND w.name IS NOT NULL ORDER BY 1 LIMIT $2`, phase, limit)
}

// CountGivenUp counts the notifications that have run out of retries.
func (tx *Tx) CountGivenUp() (int, error) {
	return first(column[int](tx, `SELECT COUNT(*) FROM outbox WHERE due_at IS NULL`))
}

// ProbeWrite commits one small change, and so finds a database that answers but is full or read-only.
func (s *Store) ProbeWrite(ctx context.Context, now time.Time) error {
	return s.Update(ctx, func(tx *Tx) error {
		return tx.exec(
			`INSERT INTO chores (name, started_at) VALUES ('probe', $1) ON CONFLICT (name) DO UPDATE SET started_at = $1`,
			now.UnixMilli(),
		)
	})
}

// ReportFullDisk records that a worker has no room, and forgets the reports from before stale.
func (tx *Tx) ReportFullDisk(poolID, worker string, now, stale time.Time) error {
	if err := tx.exec(`DELETE FROM full_disks WHERE reported_at < $1`, stale.UnixMilli()); err != nil {
		return err
	}
	return tx.exec(`INSERT INTO full_disks (pool_id, worker, reported_at) VALUES ($1, $2, $3)
		ON CONFLICT (pool_id, worker) DO UPDATE SET reported_at = $3`, poolID, worker, now.UnixMilli())
}

// FullDisks names the workers of a pool that have reported a full disk since a time.
func (tx *Tx) FullDisks(poolID string, since time.Time) ([]string, error) {
	return column[string](tx, `SELECT worker FROM full_disks WHERE pool_id = $1 AND reported_at >= $2 ORDER BY worker`,
		poolID, since.UnixMilli())
}
