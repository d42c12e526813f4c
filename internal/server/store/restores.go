package store

import (
	"database/sql"
	"time"
)

// Restore is a restore whose pause has been ended.
type Restore struct {
	TakenAt, ResumedAt time.Time
}

// LastRestore reads the last restore from a backup that may have lacked something.
func (tx *Tx) LastRestore() (Restore, error) {
	return first(collect(tx, func(rows *resultRows) (Restore, error) {
		var taken, resumed sql.NullInt64
		err := rows.Scan(&taken, &resumed)
		return Restore{TakenAt: fromMillis(taken), ResumedAt: fromMillis(resumed)}, err
	}, `SELECT taken_at, resumed_at FROM last_restore`))
}

// SaveLastRestore replaces the last restore.
func (tx *Tx) SaveLastRestore(r Restore) error {
	return tx.exec(`INSERT INTO last_restore (singleton, taken_at, resumed_at) VALUES (1, $1, $2)
		ON CONFLICT (singleton) DO UPDATE SET taken_at = $1, resumed_at = $2`, r.TakenAt.UnixMilli(), r.ResumedAt.UnixMilli())
}

// ForgetLastRestore records that the backup lacked nothing.
func (tx *Tx) ForgetLastRestore() error { return tx.exec(`DELETE FROM last_restore`) }

// Restoration is a restore that no operator has yet declared done with.
type Restoration struct {
	TakenAt time.Time
	// Paused is false until every workspace has been paused.
	Paused bool
}

// Restoration returns ErrNotFound if there is none.
func (tx *Tx) Restoration() (Restoration, error) {
	return first(collect(tx, func(rows *resultRows) (r Restoration, err error) {
		var at sql.NullInt64
		err = rows.Scan(&at, &r.Paused)
		r.TakenAt = fromMillis(at)
		return r, err
	}, `SELECT taken_at, paused FROM restoration`))
}

// RestorationPaused records that every workspace has been paused.
func (tx *Tx) RestorationPaused() error { return tx.exec(`UPDATE restoration SET paused = TRUE`) }

// EndRestoration forgets the restore.
func (tx *Tx) EndRestoration() error { return tx.exec(`DELETE FROM restoration`) }
