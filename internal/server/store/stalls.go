package store

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
)

// stallTime is how long a transaction may wait with nothing sent or received, before the database is asked about it.
const stallTime = 3 * time.Second

// await notes that an answer is due, until the function that it returns is called.
func (w *wire) await() (answered func()) {
	w.sentAt.Store(new(time.Now()))
	w.awaiting.Store(true)
	return func() { w.awaiting.Store(false) }
}

// stalled reports whether an answer is overdue. The query may well be at work, or waiting for a lock.
func (w *wire) stalled() bool {
	if !w.awaiting.Load() || w.sending.Load() {
		return false
	}
	return time.Since(*w.heardAt.Load()) > stallTime && time.Since(*w.sentAt.Load()) > stallTime
}

// cutStalled gives up single connections that have gone silent while the database still answers on others: those
// that wait for a process which is gone, or which is itself waiting for them. An answer may be on its way, so they
// must be found so twice. It takes the last round's suspects, and returns those of this one.
func (ws *wires) cutStalled(ctx context.Context, conn *pgx.Conn, earlier []*wire) ([]*wire, error) {
	stalled := ws.matching(func(w *wire) bool { return w.process.Load() != 0 && w.stalled() })
	if len(stalled) == 0 {
		return nil, nil
	}
	rows, _ := conn.Query(ctx, `SELECT pid FROM pg_stat_activity
		WHERE usename = session_user AND wait_event_type IS DISTINCT FROM 'Client'`) // The rows carry the error.
	busy, err := pgx.CollectRows(rows, pgx.RowTo[uint32])
	if err != nil {
		return nil, fmt.Errorf("ask which connections are at work: %w", err)
	}
	var suspects []*wire
	for _, w := range stalled {
		switch {
		case slices.Contains(busy, w.process.Load()) || !w.stalled():
		case slices.Contains(earlier, w):
			ws.cut(w)
		default:
			suspects = append(suspects, w)
		}
	}
	return suspects, ws.endAbandoned(ctx, conn)
}
