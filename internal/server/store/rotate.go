package store

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5/pgconn"

	"furrow/internal/core/fault"
	"furrow/internal/server/seal"
)

// Resealing counts what a rotation came to.
type Resealing struct {
	Resealed int
	// Damaged values open with no key, and are left as they are.
	Damaged int
}

// Rotate makes key the one that seals, and seals every value again. Servers may go on serving.
// If it is cut short, both keys stay in use, and it can be called again.
func (s *Store) Rotate(ctx context.Context, key *seal.Key) (counts Resealing, err error) {
	var columns []sealedColumn
	err = s.Update(ctx, func(tx *Tx) (err error) {
		columns, err = tx.sealedColumns()
		if err != nil {
			return err
		}
		return tx.switchKey(key)
	})
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok && pgErr.Code == "55P03" {
		err = fault.New(fault.Conflict, "a backup or another long transaction is under way; rotate the key when it has ended")
	}
	if err != nil {
		return counts, err
	}
	id, _ := hex.DecodeString(key.ID()) // It was just encoded.
	for _, c := range columns {
		err := c.walk(ctx, s.Update, id, func(tx *Tx, v sealedValue) error {
			data, err := tx.open(v.label, v.data)
			if IsDamage(err) {
				tx.OnCommit(func() { counts.Damaged++ })
				return nil
			}
			if err != nil {
				return err
			}
			tx.OnCommit(func() { counts.Resealed++ })
			// Whatever a server has written meanwhile is sealed with the new key, and must stay.
			const update = `UPDATE %s SET %s = $%d WHERE %s AND substr(%[2]s, 2, 4) <> $%[5]d`
			query := fmt.Sprintf(update, quoted(c.table), quoted(c.name), c.keyed+1, v.where, c.keyed+2)
			return tx.exec(query, slices.Concat(v.key, []any{key.Seal(v.label, data), id})...)
		})
		if err != nil {
			return counts, fmt.Errorf("seal table %s again: %w", c.table, err)
		}
	}
	return counts, s.Update(ctx, func(tx *Tx) error {
		return tx.exec(`UPDATE encryption_key SET former_id = '' WHERE key_id = $1`, key.ID())
	})
}

func (tx *Tx) switchKey(key *seal.Key) error {
	if tx.store.postgres {
		// Every writer queues behind this lock, so it must not wait for long itself.
		if err := errors.Join(tx.exec(`SET LOCAL lock_timeout = '3s'`), tx.exec(`LOCK TABLE encryption_key`)); err != nil {
			return err
		}
	}
	use, err := tx.KeyUse()
	switch {
	case err != nil || use.Current == key.ID():
		return err
	case use.Former != "":
		return fault.New(fault.Conflict, "the rotation from key %s to %s is unfinished; finish that first",
			use.Former, use.Current)
	}
	return tx.exec(`UPDATE encryption_key SET former_id = key_id, key_id = $1, fingerprint_key = $2`,
		key.ID(), key.Seal(fingerprintLabel, tx.store.fingerprints))
}
