package store

import "time"

// Forge watches and pull requests are worked on in turns. Only the server that has the turn writes the row's body, or
// writes to the forge for it. Anyone may make the row due meanwhile, and it then gets another turn after this one.
// To ask for a look at the forge is to raise the row's count in asked.

// Turn is one server's sole right to work on a row.
type Turn struct {
	Table     Table
	ID, Taker string
	// Asked is how often a look at the forge had been asked for when the turn began.
	Asked int64
}

// HasDueTurns reports whether TakeTurns would find any, without a write.
func (tx *Tx) HasDueTurns(table Table, now time.Time) (bool, error) {
	return first(column[bool](tx,
		`SELECT EXISTS (SELECT 1 FROM `+string(table)+` WHERE due_at <= $1 AND taken_until <= $1)`, now.UnixMilli()))
}

// TakeTurns takes some rows that are due. One whose turn is not ended is due again at until.
func (tx *Tx) TakeTurns(table Table, taker string, now, until time.Time, most int) ([]Turn, error) {
	return collect(tx, func(rows *resultRows) (Turn, error) {
		turn := Turn{Table: table, Taker: taker}
		err := rows.Scan(&turn.ID, &turn.Asked)
		return turn, err
	}, `UPDATE `+string(table)+` SET due_at = $2, taken_until = $2, taken_by = $3
		WHERE id IN (SELECT id FROM `+string(table)+` WHERE due_at <= $1 AND taken_until <= $1
		ORDER BY due_at LIMIT $4`+tx.skipLocked()+`) RETURNING id, asked`, now.UnixMilli(), until.UnixMilli(), taker, most)
}

// HoldsTurn locks the row, and reports whether the turn is still the taker's.
func (tx *Tx) HoldsTurn(turn Turn) (bool, error) {
	ids, err := column[string](tx,
		`SELECT id FROM `+string(turn.Table)+` WHERE id = $1 AND taken_by = $2`+tx.forUpdate(), turn.ID, turn.Taker)
	return len(ids) > 0, err
}

// EndTurn sets when the row is due next, which is never for the zero time. One that was woken meanwhile stays due.
func (tx *Tx) EndTurn(turn Turn, due time.Time) error {
	tx.notify(TopicPullRequests)
	return tx.exec(`UPDATE `+string(turn.Table)+` SET taken_by = '', taken_until = 0,
		due_at = CASE WHEN due_at = taken_until THEN $3 ELSE due_at END WHERE id = $1 AND taken_by = $2`,
		turn.ID, turn.Taker, millis(due))
}

// wake makes rows due at once, and tells the servers if there are any.
func (tx *Tx) wake(table Table, where string, args ...any) error {
	ids, err := column[string](tx, `UPDATE `+string(table)+` SET due_at = 0 WHERE `+where+` RETURNING id`, args...)
	if len(ids) > 0 {
		tx.notify(TopicPullRequests)
	}
	return err
}
