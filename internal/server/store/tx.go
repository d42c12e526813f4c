package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"furrow/internal/server/seal"
)

// ErrNotFound means that no row has the key.
var ErrNotFound = errors.New("not found")

// Tx is a transaction.
type Tx struct {
	ctx    context.Context
	tx     *sql.Tx
	store  *Store
	topics []string
	after  []func()
	key    *seal.Key
	// noting is true within readAhead.
	noting bool
	// locations are the state locations that workspaces had when they were read, by ID.
	locations map[string]string
	// placeholders are the damaged rows that lists have met, by ID.
	placeholders map[string]*DamageError
	// statements is nil if prepared statements are not to be used. unprepared are the queries that had none.
	statements *statements
	unprepared []string
}

// OnCommit has fn called if the transaction commits.
func (tx *Tx) OnCommit(fn func()) { tx.after = append(tx.after, fn) }

// AsyncCommit lets the commit return before it is on disk. A crash of PostgreSQL may then undo it, whole,
// but only along with every later commit. It is for work that would simply be done again.
func (tx *Tx) AsyncCommit() error {
	if !tx.store.postgres {
		return nil
	}
	return tx.exec(`SELECT set_config('synchronous_commit', $1, TRUE)`, "off")
}

func (tx *Tx) exec(query string, args ...any) error {
	if stmt := tx.statement(query, len(args)); stmt != nil {
		_, err := stmt.ExecContext(tx.ctx, args...)
		return failed(query, err)
	}
	_, err := tx.tx.ExecContext(tx.ctx, query, args...)
	return failed(query, err)
}

// resultRows are the rows of a query, whose errors name that query.
type resultRows struct {
	*sql.Rows
	query string
}

// Scan reads the current row.
func (r *resultRows) Scan(targets ...any) error { return failed(r.query, r.Rows.Scan(targets...)) }

// query returns the rows of a query. The caller checks their Err.
//
//nolint:rowserrcheck // The linter does not follow the rows through resultRows.
func (tx *Tx) query(query string, args ...any) (*resultRows, error) {
	if stmt := tx.statement(query, len(args)); stmt != nil {
		rows, err := stmt.QueryContext(tx.ctx, args...)
		return &resultRows{rows, query}, failed(query, err)
	}
	rows, err := tx.tx.QueryContext(tx.ctx, query, args...)
	return &resultRows{rows, query}, failed(query, err)
}

// onPostgres returns a locking clause where one is needed: SQLite has only one writer.
func (tx *Tx) onPostgres(clause string) string {
	if tx.store.postgres {
		return " " + clause
	}
	return ""
}

// forUpdate locks the selected rows, but lets other rows refer to them.
func (tx *Tx) forUpdate() string { return tx.onPostgres("FOR NO KEY UPDATE") }

func (tx *Tx) skipLocked() string { return tx.onPostgres("FOR NO KEY UPDATE SKIP LOCKED") }

// collect runs a query and reads each row with scan.
func collect[T any](tx *Tx, scan func(*resultRows) (T, error), query string, args ...any) ([]T, error) {
	if tx.noting {
		return nil, tx.exec(query, args...)
	}
	rows, err := tx.query(query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	// If scan made the same query, it would reset the statement under these rows.
	defer func(kept *statements) { tx.statements = kept }(tx.statements)
	tx.statements = nil
	var items []T
	for rows.Next() {
		item, err := scan(rows)
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return items, failed(query, rows.Err())
}

// column runs a query that selects one column.
func column[T any](tx *Tx, query string, args ...any) ([]T, error) {
	return collect(tx, func(rows *resultRows) (value T, err error) {
		err = rows.Scan(&value)
		return value, err
	}, query, args...)
}

// bodies runs a query that selects an ID and a sealed body.
func bodies[T any](tx *Tx, query string, args ...any) ([]*T, error) {
	return collect(tx, func(rows *resultRows) (*T, error) {
		var id string
		var body []byte
		if err := rows.Scan(&id, &body); err != nil {
			return nil, err
		}
		return unseal[T](tx, id, body)
	}, query, args...)
}

// first returns the first of a query's results, or ErrNotFound.
func first[T any](items []T, err error) (T, error) {
	var none T
	if err != nil {
		return none, err
	}
	if len(items) == 0 {
		return none, ErrNotFound
	}
	return items[0], nil
}

// save runs a statement whose $1 is the ID and $2 the sealed body.
func (tx *Tx) save(query, id string, body any, args ...any) error {
	if err := tx.Damage(id); err != nil {
		return err
	}
	encoded, err := json.Marshal(body)
	if err != nil {
		return fmt.Errorf("encode %s: %w", id, err)
	}
	sealed, err := tx.seal(id, encoded)
	if err != nil {
		return err
	}
	return tx.exec(query, append([]any{id, sealed}, args...)...)
}

func unseal[T any](tx *Tx, id string, body []byte) (*T, error) {
	encoded, err := tx.open(id, body)
	if err != nil {
		return nil, err
	}
	value := new(T)
	if own, ok := any(value).(json.Unmarshaler); ok {
		// json.Unmarshal would scan the whole body twice before it made this call.
		err = own.UnmarshalJSON(encoded)
	} else {
		err = json.Unmarshal(encoded, value)
	}
	if err != nil {
		return nil, fmt.Errorf("decode %s: %w", id, err)
	}
	return value, nil
}

// millis stores the zero time as NULL. It rounds up, so that nothing comes due early.
func millis(t time.Time) sql.NullInt64 {
	return sql.NullInt64{Int64: t.Add(time.Millisecond - 1).UnixMilli(), Valid: !t.IsZero()}
}

func fromMillis(n sql.NullInt64) time.Time {
	if !n.Valid {
		return time.Time{}
	}
	return time.UnixMilli(n.Int64).UTC()
}

func nullable(s string) sql.NullString { return sql.NullString{String: s, Valid: s != ""} }
