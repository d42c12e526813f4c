package store

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"furrow/internal/core/run"
)

// sealedColumn is a column of sealed values, and how each one's label follows from its row.
type sealedColumn struct {
	table, name string
	// by are the primary key's columns, and then the other plain ones.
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
			switch {
			case t.name == "encryption_key":
				sealed.label = func(map[string]Cell) string { return fingerprintLabel }
			case t.name == "blobs":
				sealed.label = func(row map[string]Cell) string {
					b := Blob{Owner: string(row["owner_id"].Bytes), Name: string(row["name"].Bytes)}
					return b.rowLabel(string(row["content_id"].Bytes))
				}
			case t.name == "blob_chunks":
				sealed.label = func(row map[string]Cell) string {
					return blobChunkLabel(string(row["content_id"].Bytes), row["seq"].Int)
				}
			case t.name == "log_chunks":
				sealed.label = func(row map[string]Cell) string {
					return chunkLabel(string(row["run_id"].Bytes), run.Phase(row["phase"].Bytes), row["start"].Int)
				}
			case c.Name == "body" && len(t.key) > 0 && slices.Contains(columnNames(t.columns), "id"):
				sealed.label = func(row map[string]Cell) string { return string(row["id"].Bytes) }
			default:
				return nil, fmt.Errorf("it is not known how %s.%s is sealed", t.name, c.Name)
			}
			for _, name := range slices.Concat(t.key, columnNames(t.columns)) {
				plain := t.columns[slices.Index(columnNames(t.columns), name)]
				if plain.Type != Bytes && !slices.Contains(sealed.by, plain) {
					sealed.by = append(sealed.by, plain)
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
	columns      map[string]Cell
	data         []byte
}

// selectRows reads the plain columns of the rows that a condition selects.
func (c sealedColumn) selectRows(tx *Tx, where string, args ...any) ([][]Cell, error) {
	query := fmt.Sprintf(`SELECT %s FROM %s WHERE %s`, quoted(columnNames(c.by)...), quoted(c.table), where)
	return collect(tx, func(rows *resultRows) ([]Cell, error) { return scanCells(rows, len(c.by)) }, query, args...)
}

func (c sealedColumn) keyColumns() string { return quoted(columnNames(c.by[:c.keyed])...) }

// read fetches the value of one of those rows. Values are large, so only one is in memory at a time. The plain columns
// are read again with it, since its label follows from them and a writer may have changed both.
func (c sealedColumn) read(tx *Tx, row []Cell) (sealedValue, error) {
	v := sealedValue{
		where:   fmt.Sprintf(`(%s) = (%s)`, c.keyColumns(), placeholders(1, c.keyed)),
		key:     arguments(row[:c.keyed], c.by),
		columns: map[string]Cell{},
	}
	names := append(columnNames(c.by), c.name)
	query := fmt.Sprintf(`SELECT %s FROM %s WHERE %s`, quoted(names...), quoted(c.table), v.where)
	scan := func(rows *resultRows) ([]Cell, error) { return scanCells(rows, len(names)) }
	cells, err := first(collect(tx, scan, query, v.key...))
	if err != nil {
		return v, err
	}
	for i, by := range c.by {
		v.columns[by.Name] = cells[i]
	}
	v.label = c.label(v.columns)
	v.data = cells[len(c.by)].Bytes
	return v, nil
}

// walk visits a column's values in as many transactions as it takes. It skips those of the key with the ID, if given.
func (c sealedColumn) walk(
	ctx context.Context, transact func(context.Context, func(*Tx) error) error,
	skipKey []byte, visit func(*Tx, sealedValue) error,
) error {
	var after []any
	for {
		var last []any
		err := transact(ctx, func(tx *Tx) (err error) {
			last, err = c.walkPage(tx, after, skipKey, visit)
			return err
		})
		if err != nil || last == nil {
			return err
		}
		after = last
	}
}

// walkPage returns the key of the last row that it came to, or nil if there was none.
func (c sealedColumn) walkPage(tx *Tx, after []any, skipKey []byte, visit func(*Tx, sealedValue) error) ([]any, error) {
	where := &clauses{}
	where.require(quoted(c.name) + ` IS NOT NULL`)
	if after != nil {
		where.args = slices.Clone(after)
		where.require(fmt.Sprintf(`(%s) > (%s)`, c.keyColumns(), placeholders(1, c.keyed)))
	}
	if skipKey != nil {
		where.require(fmt.Sprintf(`substr(%s, 2, 4) <> %s`, quoted(c.name), where.arg(skipKey)))
	}
	rows, err := c.selectRows(tx, fmt.Sprintf(`%s ORDER BY %s LIMIT %d`, where, c.keyColumns(), walkRows), where.args...)
	if err != nil {
		return nil, err
	}
	var last []any
	size := 0
	for _, row := range rows {
		v, err := c.read(tx, row)
		last = v.key
		if errors.Is(err, ErrNotFound) {
			continue
		}
		if err != nil {
			return nil, err
		}
		if err := visit(tx, v); err != nil {
			return nil, err
		}
		size += len(v.data)
		if size >= walkBytes {
			break
		}
	}
	return last, nil
}
