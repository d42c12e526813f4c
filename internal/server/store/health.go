package store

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
