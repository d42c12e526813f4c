package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"furrow/internal/core/run"
)

// Table names a table that holds sealed values.
type Table string

// The tables that are verified or mended in a way of their own.
const (
	TableWorkspaces     Table = "workspaces"
	TableRuns           Table = "runs"
	TableStateVersions  Table = "state_versions"
	TableConfigVersions Table = "config_versions"
	TableDocuments      Table = "documents"
	TableVariables      Table = "variables"
	TableVariableSets   Table = "variable_sets"
	TableSources        Table = "sources"
	TablePools          Table = "pools"
	TableBlobs          Table = "blobs"
	tableBlobChunks     Table = "blob_chunks"
	TableLogChunks      Table = "log_chunks"
	TableOutbox         Table = "outbox"
	TableAuditEvents    Table = "audit_events"
	TableTickets        Table = "tickets"
)

// Record is one sealed value, with the plain columns of its row.
type Record struct {
	Table Table
	// Label is how people name the value. All but a chunked blob are sealed under it.
	Label string
	// Data is the value in clear, unless it is Damaged or a chunked blob.
	Data []byte
	// Content is set for a blob that is not Damaged.
	Content Content
	Damaged bool

	columns map[string]Cell
	sealed  sealedValue
	column  string
}

// Text returns a plain column of the record's row, or "" if it has none by that name.
func (r Record) Text(column string) string { return string(r.columns[column].Bytes) }

// Blob returns the name of a record of TableBlobs.
func (r Record) Blob() Blob {
	return Blob{Owner: r.Text("owner_id"), Name: r.Text("name"), Kind: BlobKind(r.Text("kind"))}
}

// Size returns the size of the value in clear.
func (r Record) Size() int64 { return max(int64(len(r.Data)), r.Content.Size()) }

// Pending reports whether a record of TableStateVersions is only announced.
func (r Record) Pending() bool { return r.columns["pending"].Int != 0 }

// MissingBlob returns the record that a blob would have, with no value.
func MissingBlob(b Blob) Record {
	columns := map[string]Cell{
		"owner_id": {Bytes: []byte(b.Owner)},
		"name":     {Bytes: []byte(b.Name)},
		"kind":     {Bytes: []byte(b.Kind)},
	}
	return Record{Table: TableBlobs, Label: b.Label(), Damaged: true, columns: columns}
}

func (tx *Tx) openRecord(c sealedColumn, v sealedValue) (r Record, err error) {
	r = Record{Table: Table(c.table), Label: v.label, columns: v.columns, sealed: v, column: c.name}
	if r.Table == TableBlobs {
		r.Label = r.Blob().Label()
		r.Content, err = tx.openEveryChunk(r.Blob(), r.Text("content_id"), v.data)
		r.Data = r.Content.inline
	} else {
		r.Data, err = tx.open(v.label, v.data)
	}
	if IsDamage(err) {
		r.Damaged = true
		return r, nil
	}
	return r, err
}

// openEveryChunk returns a blob's content if all of it is sound.
func (tx *Tx) openEveryChunk(b Blob, contentID string, sealed []byte) (Content, error) {
	content, err := tx.openBlobRow(b, contentID, sealed)
	if err != nil {
		return Content{}, err
	}
	if err := tx.CopyContent(io.Discard, content); err != nil {
		return Content{}, err
	}
	return content, nil
}

// EachRecord visits every sealed value, one at a time, in many short transactions that only read.
func (s *Store) EachRecord(ctx context.Context, visit func(*Tx, Record) error) error {
	var columns []sealedColumn
	err := s.View(ctx, func(tx *Tx) (err error) {
		columns, err = tx.sealedColumns()
		return err
	})
	if err != nil {
		return fmt.Errorf("list the sealed columns: %w", err)
	}
	for _, c := range columns {
		if Table(c.table) == tableBlobChunks {
			continue // They are opened with their blob.
		}
		err := c.walk(ctx, s.View, nil, func(tx *Tx, v sealedValue) error {
			record, err := tx.openRecord(c, v)
			if err != nil {
				return err
			}
			return visit(tx, record)
		})
		if err != nil {
			return fmt.Errorf("read table %s: %w", c.table, err)
		}
	}
	return nil
}

// Record finds a sealed value by its label.
func (tx *Tx) Record(label string) (Record, error) {
	columns, err := tx.sealedColumns()
	if err != nil {
		return Record{}, fmt.Errorf("list the sealed columns: %w", err)
	}
	for _, c := range columns {
		where, args := c.whereLabel(label)
		if where == "" {
			continue
		}
		row, err := first(c.selectRows(tx, where, args...))
		if errors.Is(err, ErrNotFound) {
			continue
		}
		if err != nil {
			return Record{}, err
		}
		value, err := c.read(tx, row)
		if err != nil {
			return Record{}, err
		}
		return tx.openRecord(c, value)
	}
	return Record{}, ErrNotFound
}

// whereLabel returns the condition that finds the row with a label, or "" if the table has no such labels.
func (c sealedColumn) whereLabel(label string) (where string, args []any) {
	owner, name, _ := strings.Cut(label, "/")
	switch {
	case Table(c.table) == TableBlobs:
		return `owner_id = $1 AND name = $2`, []any{owner, name}
	case Table(c.table) == TableLogChunks:
		phase, offset, _ := strings.Cut(name, "@")
		if start, err := strconv.ParseInt(offset, 10, 64); err == nil {
			return `run_id = $1 AND phase = $2 AND start = $3`, []any{owner, phase, start}
		}
	case c.name == "body":
		return `id = $1`, []any{label}
	}
	return "", nil
}

// DeleteRecord deletes a record's row.
func (tx *Tx) DeleteRecord(r Record) error {
	return tx.exec(`DELETE FROM `+quoted(string(r.Table))+` WHERE `+r.sealed.where, r.sealed.key...)
}

// OverwriteRecord gives a record another value, and leaves its plain columns alone.
func (tx *Tx) OverwriteRecord(r Record, data []byte) error {
	sealed, err := tx.seal(r.Label, data)
	if err != nil {
		return err
	}
	args := append([]any{}, r.sealed.key...)
	args = append(args, sealed)
	const update = `UPDATE %s SET %s = $%d WHERE %s`
	return tx.exec(fmt.Sprintf(update, quoted(string(r.Table)), quoted(r.column), len(args), r.sealed.where), args...)
}

// BlankLogChunk replaces a record of TableLogChunks with a notice that it is lost.
func (tx *Tx) BlankLogChunk(r Record) error {
	return tx.OverwriteRecord(r, logPlaceholder(r.columns["stop"].Int-r.columns["start"].Int))
}

// Has reports whether a table has a row with the ID, damaged or not.
func (tx *Tx) Has(table Table, id string) (bool, error) {
	ids, err := column[string](tx, `SELECT id FROM `+quoted(string(table))+` WHERE id = $1`, id)
	return len(ids) > 0, err
}

// OwnerOf returns the workspace of a run, state version, configuration version or variable.
func (tx *Tx) OwnerOf(table Table, id string) (workspaceID string, err error) {
	return first(column[string](tx, `SELECT workspace_id FROM `+quoted(string(table))+` WHERE id = $1`, id))
}

// OpenRunsOrPlaceholders is OpenRuns, with a placeholder for each run that is damaged.
func (tx *Tx) OpenRunsOrPlaceholders(workspaceID string) ([]*run.Run, error) {
	const query = `SELECT id, body FROM runs WHERE workspace_id = $1 AND is_open = TRUE ORDER BY seq`
	return listed(tx, tx.runPlaceholder, query, workspaceID)
}
