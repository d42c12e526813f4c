package store

import (
	"fmt"
	"slices"
	"strings"
)

// ColumnType is one of the types that both databases share.
type ColumnType string

// The types.
const (
	Text    ColumnType = "text"
	Integer ColumnType = "integer"
	Boolean ColumnType = "boolean"
	Bytes   ColumnType = "bytea"
)

// Column describes a column.
type Column struct {
	Name string
	Type ColumnType
}

// table is read from the database itself, so that backups and rotations cannot miss a new one.
type table struct {
	name    string
	columns []Column
	key     []string
	parents []string
}

type schemaQueries struct{ tables, columns, key, parents string }

var (
	sqliteSchema = schemaQueries{
		tables:  `SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%' ORDER BY name`,
		columns: `SELECT name, type FROM pragma_table_info($1) ORDER BY cid`,
		key:     `SELECT name FROM pragma_table_info($1) WHERE pk > 0 ORDER BY pk`,
		parents: `SELECT "table" FROM pragma_foreign_key_list($1)`,
	}
	postgresSchema = schemaQueries{
		tables: `SELECT tablename FROM pg_tables WHERE schemaname = current_schema() ORDER BY tablename`,
		columns: `SELECT attname, format_type(atttypid, NULL) FROM pg_attribute WHERE attrelid = to_regclass($1) AND ` +
			`attnum > 0 AND NOT attisdropped ORDER BY attnum`,
		key: `SELECT a.attname FROM pg_constraint c
			JOIN pg_attribute a ON a.attrelid = c.conrelid AND a.attnum = ANY (c.conkey)
			WHERE c.conrelid = to_regclass($1) AND c.contype = 'p' ORDER BY array_position(c.conkey, a.attnum)`,
		parents: `SELECT p.relname FROM pg_constraint c JOIN pg_class p ON p.oid = c.confrelid WHERE c.conrelid = ` +
			`to_regclass($1) AND c.contype = 'f'`,
	}
)

func (tx *Tx) schemaQueries() schemaQueries {
	if tx.store.postgres {
		return postgresSchema
	}
	return sqliteSchema
}

// tableNames leaves out the table in which migrations are recorded.
func (tx *Tx) tableNames() ([]string, error) {
	names, err := column[string](tx, tx.schemaQueries().tables)
	return slices.DeleteFunc(names, func(name string) bool { return name == "goose_db_version" }), err
}

// tables describes every table, each after those that it refers to.
func (tx *Tx) tables() ([]table, error) {
	names, err := tx.tableNames()
	if err != nil {
		return nil, err
	}
	var ordered []table
	seen := map[string]bool{}
	var visit func(name string) error
	visit = func(name string) error {
		if seen[name] {
			return nil
		}
		seen[name] = true
		t, err := tx.describe(name)
		if err != nil {
			return fmt.Errorf("describe table %s: %w", name, err)
		}
		for _, parent := range t.parents {
			if err := visit(parent); err != nil {
				return err
			}
		}
		ordered = append(ordered, t)
		return nil
	}
	for _, name := range names {
		if err := visit(name); err != nil {
			return nil, err
		}
	}
	return ordered, nil
}

func (tx *Tx) describe(name string) (t table, err error) {
	queries := tx.schemaQueries()
	t.name = name
	t.columns, err = collect(tx, func(rows *resultRows) (c Column, err error) {
		var declared string
		if err := rows.Scan(&c.Name, &declared); err != nil {
			return c, err
		}
		c.Type = ColumnType(strings.Replace(strings.ToLower(declared), "bigint", string(Integer), 1))
		if !slices.Contains([]ColumnType{Text, Integer, Boolean, Bytes}, c.Type) {
			err = fmt.Errorf("column %s has type %s, which is not portable", c.Name, declared)
		}
		return c, err
	}, queries.columns, name)
	if err != nil {
		return t, err
	}
	t.key, err = column[string](tx, queries.key, name)
	if err != nil {
		return t, err
	}
	t.parents, err = column[string](tx, queries.parents, name)
	return t, err
}

func quoted(names ...string) string {
	list := make([]string, len(names))
	for i, name := range names {
		list[i] = `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
	}
	return strings.Join(list, ", ")
}

// placeholders returns n of them, from $first on.
func placeholders(first, n int) string {
	marks := make([]string, n)
	for i := range marks {
		marks[i] = fmt.Sprintf("$%d", first+i)
	}
	return strings.Join(marks, ", ")
}

// Cell is one value of a row. Its column's type says which field holds it.
type Cell struct {
	Null  bool
	Int   int64
	Bytes []byte
}

func (c Cell) argument(t ColumnType) any {
	switch {
	case c.Null:
		return nil
	case t == Text:
		return string(c.Bytes)
	case t == Integer:
		return c.Int
	case t == Boolean:
		return c.Int != 0
	}
	// A nil slice would be stored as NULL.
	return append([]byte{}, c.Bytes...)
}

// Scan implements sql.Scanner.
func (c *Cell) Scan(value any) error {
	switch v := value.(type) {
	case nil:
		c.Null = true
	case int64:
		c.Int = v
	case bool:
		if v {
			c.Int = 1
		}
	case string:
		c.Bytes = []byte(v)
	case []byte:
		c.Bytes = slices.Clone(v)
	default:
		return fmt.Errorf("a value of type %T is not portable", value)
	}
	return nil
}

func scanCells(rows *resultRows, n int) ([]Cell, error) {
	cells, targets := make([]Cell, n), make([]any, n)
	for i := range cells {
		targets[i] = &cells[i]
	}
	return cells, rows.Scan(targets...)
}

func arguments(cells []Cell, columns []Column) []any {
	args := make([]any, len(cells))
	for i, cell := range cells {
		args[i] = cell.argument(columns[i].Type)
	}
	return args
}

func columnNames(columns []Column) []string {
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = c.Name
	}
	return names
}
