package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"furrow/internal/core/fault"
)

// Snapshot describes the whole database at one moment.
type Snapshot struct {
	// Schema is the last migration that it has had.
	Schema int64
	Keys   []string
}

// Batch is some rows of a table, in a form that either database takes.
type Batch struct {
	Table   string
	Columns []Column
	Rows    [][]Cell
}

// A batch ends after so many rows or bytes.
const (
	batchRows  = 500
	batchBytes = 1 << 20
)

// Dump reads every row from one snapshot, while others go on writing. Sealed values stay sealed.
func (s *Store) Dump(ctx context.Context, begin func(Snapshot) error, emit func(Batch) error) error {
	return s.unhurried(ctx, s.reader, s.snapshotOptions(), func(tx *Tx) error {
		use, err := tx.KeyUse()
		if err != nil {
			return err
		}
		schema, err := tx.schemaVersion()
		if err != nil {
			return err
		}
		tables, err := tx.tables()
		if err != nil {
			return err
		}
		if err := begin(Snapshot{Schema: schema, Keys: use.IDs()}); err != nil {
			return err
		}
		for _, t := range tables {
			if err := tx.dump(t, emit); err != nil {
				return fmt.Errorf("copy table %s: %w", t.name, err)
			}
		}
		return nil
	})
}

// unhurried is a transaction that lasts as long as ctx does.
func (s *Store) unhurried(ctx context.Context, db *sql.DB, options *sql.TxOptions, fn func(*Tx) error) error {
	inner, err := db.BeginTx(ctx, options)
	if err != nil {
		return failed("BEGIN", err)
	}
	defer func() { _ = inner.Rollback() }() // Harmless after a commit.
	if err := fn(&Tx{ctx: ctx, tx: inner, store: s}); err != nil {
		return err
	}
	return failed("COMMIT", inner.Commit())
}

func (tx *Tx) dump(t table, emit func(Batch) error) error {
	query := fmt.Sprintf(`SELECT %s FROM %s`, quoted(columnNames(t.columns)...), quoted(t.name))
	rows, err := tx.query(query)
	if err != nil {
		return err
	}
	defer rows.Close()
	batch, size := Batch{Table: t.name, Columns: t.columns}, 0
	for rows.Next() {
		row, err := scanCells(rows, len(t.columns))
		if err != nil {
			return err
		}
		for _, cell := range row {
			size += len(cell.Bytes)
		}
		batch.Rows = append(batch.Rows, row)
		if len(batch.Rows) >= batchRows || size >= batchBytes {
			if err := emit(batch); err != nil {
				return err
			}
			batch.Rows = nil
			size = 0
		}
	}
	if err := rows.Err(); err != nil {
		return failed(query, err)
	}
	if len(batch.Rows) == 0 {
		return nil
	}
	return emit(batch)
}

// Load fills an empty database with a dump's rows, all or none, and marks it as restored from takenAt.
func Load(ctx context.Context, address string, schema int64, takenAt time.Time, batches iter.Seq2[Batch, error]) error {
	s, err := connect(ctx, address)
	if err != nil {
		return err
	}
	defer s.Close()
	// This check comes first, so that a database which is in use is not even migrated.
	if err := s.View(ctx, (*Tx).mustBeEmpty); err != nil {
		return err
	}
	if err := s.migrateTo(ctx, schema); err != nil {
		return err
	}
	return s.unhurried(ctx, s.writer, nil, func(tx *Tx) error {
		if s.postgres {
			// A server that starts now must not adopt a key of its own.
			if err := tx.exec(`LOCK TABLE encryption_key`); err != nil {
				return err
			}
		}
		tables, err := tx.tables()
		if err != nil {
			return err
		}
		if err := tx.mustBeEmpty(); err != nil {
			return err
		}
		if err := tx.empty(tables); err != nil {
			return err
		}
		for batch, err := range batches {
			if err != nil {
				return err
			}
			if err := tx.insert(batch); err != nil {
				return fmt.Errorf("fill table %s: %w", batch.Table, err)
			}
		}
		err = tx.markRestored(takenAt)
		if err != nil || !s.postgres {
			return err
		}
		return tx.exec(`ANALYZE`)
	})
}

// empty deletes the rows that migrations have made, since a dump has its own.
func (tx *Tx) empty(tables []table) error {
	for _, t := range slices.Backward(tables) {
		if err := tx.exec(`DELETE FROM ` + quoted(t.name)); err != nil {
			return err
		}
	}
	return nil
}

func (tx *Tx) mustBeEmpty() error {
	names, err := tx.tableNames()
	if err != nil || len(names) == 0 {
		return err
	}
	if slices.Contains(names, "encryption_key") {
		if keys, err := column[string](tx, `SELECT key_id FROM encryption_key`); err != nil || len(keys) == 0 {
			return err
		}
	}
	return fault.New(fault.Conflict,
		"the database is not empty, and a restore never overwrites; name a new --data directory or a new --database")
}

func (tx *Tx) insert(b Batch) error {
	// SQLite's driver binds each argument in time that grows with their number.
	const rowsAtOnce = 20
	for rows := range slices.Chunk(b.Rows, rowsAtOnce) {
		var tuples []string
		var args []any
		for _, row := range rows {
			if len(row) != len(b.Columns) {
				return errors.New("a row does not match its columns")
			}
			tuples = append(tuples, "("+placeholders(len(args)+1, len(row))+")")
			args = append(args, arguments(row, b.Columns)...)
		}
		query := fmt.Sprintf(`INSERT INTO %s (%s) VALUES %s`,
			quoted(b.Table), quoted(columnNames(b.Columns)...), strings.Join(tuples, ", "))
		if err := tx.exec(query, args...); err != nil {
			return err
		}
	}
	return nil
}
