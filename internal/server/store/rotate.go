package store

import (
	"context"
	"database/sql"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5/pgconn"

	"furrow/internal/core/fault"
	"furrow/internal/core/run"
	"furrow/internal/server/seal"
)

// sealedColumn is a column of sealed values, and how each one's label follows from its row.
type sealedColumn struct {
	table, name string
	// by are the primary key's columns, and then any others that the label needs.
	by    []Column
	keyed int
	label func(row map[string]Cell) string
}

// sealedColumns fails for a column of bytes whose label it does not know.
func (tx *Tx) sealedColumns() ([]sealedColumn, error) {
	tables, err := tx.tables()
	var found []sealedColumn
	for _, t := range tables {
		for _, c := range t.columns {
			if c.Type != Bytes {
				continue
			}
			sealed := sealedColumn{table: t.name, name: c.Name, keyed: len(t.key)}
			var needs string
			switch {
			case t.name == "encryption_key":
				sealed.label = func(map[string]Cell) string { return fingerprintLabel }
			case t.name == "blobs":
				sealed.label = func(row map[string]Cell) string {
					return Blob{Owner: string(row["owner_id"].Bytes), Name: string(row["name"].Bytes)}.label()
				}
			case t.name == "log_chunks":
				needs, sealed.label = "start", func(row map[string]Cell) string {
					return chunkLabel(string(row["run_id"].Bytes), run.Phase(row["phase"].Bytes), row["start"].Int)
				}
			case c.Name == "body" && len(t.key) > 0 && slices.Contains(columnNames(t.columns), "id"):
				needs, sealed.label = "id", func(row map[string]Cell) string { return string(row["id"].Bytes) }
			default:
				return nil, fmt.Errorf("it is not known how %s.%s is sealed", t.name, c.Name)
			}
			for _, name := range append(slices.Clone(t.key), needs) {
				if i := slices.Index(columnNames(t.columns), name); i >= 0 && !slices.Contains(sealed.by, t.columns[i]) {
					sealed.by = append(sealed.by, t.columns[i])
				}
			}
			found = append(found, sealed)
		}
	}
	return found, err
}

// A walk takes so many values, or bytes, in one transaction, so that it delays nobody for long.
const (
	walkRows  = 200
	walkBytes = 8 << 20
)

// sealedValue is one value that a walk has come to. where and key find its row.
type sealedValue struct {
	label, where string
	key          []any
	data         []byte
}

// walk visits a column's values, but for those that skip seals, in as many transactions as it takes.
// It returns how many it visited.
func (c sealedColumn) walk(ctx context.Context, transact func(context.Context, func(*Tx) error) error, skip []byte, visit func(*Tx, sealedValue) error) (int, error) {
	keys := quoted(columnNames(c.by[:c.keyed])...)
	var after []any
	for total := 0; ; {
		var last []any
		var n int
		err := transact(ctx, func(tx *Tx) error {
			query := fmt.Sprintf(`SELECT %s FROM %s WHERE substr(%s, 2, 4) <> $1`, quoted(columnNames(c.by)...), quoted(c.table), quoted(c.name))
			if after != nil {
				query += fmt.Sprintf(` AND (%s) > (%s)`, keys, placeholders(2, c.keyed))
			}
			rows, err := collect(tx, func(rows *sql.Rows) ([]Cell, error) { return scanCells(rows, len(c.by)) },
				fmt.Sprintf(`%s ORDER BY %s LIMIT %d`, query, keys, walkRows), append([]any{skip}, after...)...)
			last, n = nil, 0
			for size := 0; err == nil && len(rows) > 0 && size < walkBytes; rows = rows[1:] {
				named := map[string]Cell{}
				for i, by := range c.by {
					named[by.Name] = rows[0][i]
				}
				last = arguments(rows[0][:c.keyed], c.by)
				v := sealedValue{label: c.label(named), where: fmt.Sprintf(`(%s) = (%s)`, keys, placeholders(1, c.keyed)), key: last}
				v.data, err = first(column[[]byte](tx, fmt.Sprintf(`SELECT %s FROM %s WHERE %s`, quoted(c.name), quoted(c.table), v.where), last...))
				if errors.Is(err, ErrNotFound) {
					err = nil
				} else if err == nil {
					size, n, err = size+len(v.data), n+1, visit(tx, v)
				}
			}
			return err
		})
		if total += n; err != nil || last == nil {
			return total, err
		}
		after = last
	}
}

// Rotate makes key the one that seals, and seals every value again. Servers may go on serving.
// If it is cut short, both keys stay in use, and it can be called again.
func (s *Store) Rotate(ctx context.Context, key *seal.Key) (resealed int, err error) {
	var columns []sealedColumn
	err = s.Update(ctx, func(tx *Tx) (err error) {
		if columns, err = tx.sealedColumns(); err != nil {
			return err
		}
		return tx.switchKey(key)
	})
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok && pgErr.Code == "55P03" {
		err = fault.New(fault.Conflict, "a backup or another long transaction is under way; rotate the key when it has ended")
	}
	if err != nil {
		return 0, err
	}
	id, _ := hex.DecodeString(key.ID()) // It was just encoded.
	for _, c := range columns {
		n, err := c.walk(ctx, s.Update, id, func(tx *Tx, v sealedValue) error {
			data, err := s.ring.Open(v.label, v.data)
			if err != nil {
				return fmt.Errorf("table %s: %w", c.table, err)
			}
			// Whatever a server has written meanwhile is sealed with the new key, and must stay.
			return tx.exec(fmt.Sprintf(`UPDATE %s SET %s = $%d WHERE %s AND substr(%[2]s, 2, 4) <> $%[5]d`, quoted(c.table), quoted(c.name), c.keyed+1, v.where, c.keyed+2),
				append(v.key, key.Seal(v.label, data), id)...)
		})
		if resealed += n; err != nil {
			return resealed, err
		}
	}
	return resealed, s.Update(ctx, func(tx *Tx) error {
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
		return fault.New(fault.Conflict, "the rotation from key %s to %s is unfinished; finish that first", use.Former, use.Current)
	}
	return tx.exec(`UPDATE encryption_key SET former_id = key_id, key_id = $1, fingerprint_key = $2`, key.ID(), key.Seal(fingerprintLabel, tx.store.fingerprints))
}

// Verify opens every sealed value. It returns how many there are, and what is wrong with those that are damaged.
func (s *Store) Verify(ctx context.Context) (values int, damage []error, err error) {
	var columns []sealedColumn
	err = s.View(ctx, func(tx *Tx) (err error) {
		columns, err = tx.sealedColumns()
		return err
	})
	for _, c := range columns {
		// No key's ID has five bytes.
		n, err := c.walk(ctx, s.View, make([]byte, 5), func(_ *Tx, v sealedValue) error {
			if _, err := s.ring.Open(v.label, v.data); err != nil {
				damage = append(damage, fmt.Errorf("table %s: %w", c.table, err))
			}
			return nil
		})
		if values += n; err != nil {
			return values, damage, err
		}
	}
	return values, damage, err
}
