package store

import (
	"database/sql"
	"strconv"
	"time"

	"furrow/internal/core/workspace"
)

// DueWorkspaces lists the workspaces that are due to be reconciled, the longest overdue first.
// Those that are current have only a timer to serve, which is nearly always that of a check.
func (tx *Tx) DueWorkspaces(now time.Time, limit int) (current, others []string, err error) {
	_, err = collect(tx, func(rows *resultRows) (id string, err error) {
		var isCurrent bool
		err = rows.Scan(&id, &isCurrent)
		if isCurrent {
			current = append(current, id)
		} else {
			others = append(others, id)
		}
		return id, err
	}, `SELECT id, is_current FROM workspaces WHERE due_at <= $1 ORDER BY due_at LIMIT `+
		strconv.Itoa(limit), now.UnixMilli())
	return current, others, err
}

// LockDue locks those of the workspaces that are still due, and that nobody else has locked.
// A damaged one has a placeholder.
func (tx *Tx) LockDue(ids []string, now time.Time) ([]*workspace.Workspace, error) {
	where := binding(now.UnixMilli())
	list := where.list(ids)
	// The sum keeps the index of due times, which may hold a long backlog, from being chosen.
	return tx.workspaces(`due_at + 0 <= $1 AND id IN `+list+tx.skipLocked(), where.args...)
}

// NextDue returns when the next workspace is due, or zero if none is.
func (tx *Tx) NextDue() (time.Time, error) {
	due, err := first(column[sql.NullInt64](tx, `SELECT MIN(due_at) FROM workspaces WHERE due_at IS NOT NULL`))
	return fromMillis(due), err
}

// Postpone moves a workspace's due time.
func (tx *Tx) Postpone(id string, until time.Time) error {
	return tx.exec(`UPDATE workspaces SET due_at = $2 WHERE id = $1`, id, millis(until))
}
