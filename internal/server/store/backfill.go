package store

import (
	"context"

	"furrow/internal/core/run"
)

// backfillBatch is how many rows one transaction fills in.
const backfillBatch = 500

// backfill copies into columns what an earlier version kept only in sealed bodies, which no migration can read.
func (s *Store) backfill(ctx context.Context) error {
	for _, fill := range []func(*Tx) (int, error){(*Tx).backfillWorkspaces, (*Tx).backfillRuns} {
		for filled := backfillBatch; filled > 0; {
			err := s.Update(ctx, func(tx *Tx) (err error) {
				filled, err = fill(tx)
				return err
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (tx *Tx) backfillWorkspaces() (int, error) {
	some, err := tx.workspaces(`current_run_id IS NULL ORDER BY id LIMIT $1`+tx.forUpdate(), backfillBatch)
	for _, ws := range some {
		if err := tx.SaveTags(ws); err != nil {
			return 0, err
		}
		if err := tx.exec(`UPDATE workspaces SET current_run_id = $2 WHERE id = $1`, ws.ID, ws.CurrentRun()); err != nil {
			return 0, err
		}
	}
	return len(some), err
}

func (tx *Tx) backfillRuns() (int, error) {
	some, err := bodies[run.Run](tx, `SELECT id, body FROM runs WHERE status = '' ORDER BY id LIMIT $1`+tx.forUpdate(), backfillBatch)
	for _, r := range some {
		err := tx.exec(`UPDATE runs SET status = $2, source = $3, operation = $4, created_by = $5, created_at = $6, revision = $7 WHERE id = $1`,
			append([]any{r.ID}, runColumns(r)...)...)
		if err != nil {
			return 0, err
		}
	}
	return len(some), err
}
