package store

import (
	"strconv"
	"strings"
)

// clauses builds a condition, and the arguments of its placeholders. It is the one way to make a query whose
// conditions or lists vary. Its methods add to args, so finish the query before passing args on.
type clauses struct {
	all  []string
	args []any
}

// binding begins a condition whose $1, $2 and so on are the given values.
func binding(args ...any) *clauses { return &clauses{args: args} }

// arg returns the placeholder for a value.
func (c *clauses) arg(value any) string {
	c.args = append(c.args, value)
	return "$" + strconv.Itoa(len(c.args))
}

// list returns what follows IN for the values. An empty list matches nothing.
func (c *clauses) list(values []string) string {
	if len(values) == 0 {
		return "(NULL)"
	}
	marks := make([]string, len(values))
	for i, value := range values {
		marks[i] = c.arg(value)
	}
	return "(" + strings.Join(marks, ", ") + ")"
}

func (c *clauses) require(condition string) { c.all = append(c.all, condition) }

// equal requires that an expression has a value, unless that is "".
func (c *clauses) equal(expression, value string) {
	if value != "" {
		c.require(expression + " = " + c.arg(value))
	}
}

// oneOf requires that an expression has one of the values, unless there are none.
func (c *clauses) oneOf(expression string, values []string) {
	if len(values) > 0 {
		c.require(expression + " IN " + c.list(values))
	}
}

// like requires that a column matches a LIKE pattern, in either case.
func (c *clauses) like(column, pattern string) {
	c.require(`LOWER(` + column + `) LIKE LOWER(CAST(` + c.arg(pattern) + ` AS TEXT)) ESCAPE '!'`)
}

// literal returns a LIKE pattern that matches only text itself.
func literal(text string) string {
	return strings.NewReplacer("!", "!!", "%", "!%", "_", "!_").Replace(text)
}

// window returns the end of a query that selects a part of its rows. It adds arguments, so count first.
func (c *clauses) window(offset, limit int) string {
	return " LIMIT " + c.arg(limit) + " OFFSET " + c.arg(offset)
}

// String returns the condition.
func (c *clauses) String() string {
	if len(c.all) == 0 {
		return "TRUE"
	}
	return strings.Join(c.all, " AND ")
}
