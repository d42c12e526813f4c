// Package node reads YAML and JSON into a tree that remembers lines and spellings,
// and decodes that tree strictly into Go values.
package node

import (
	"bytes"
	"encoding/json"
	"maps"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Kind is the type of a value.
type Kind int

// The kinds.
const (
	Null Kind = iota
	Bool
	Number
	String
	List
	Map
)

func (k Kind) String() string {
	return [...]string{"nothing", "true or false", "a number", "text", "a list", "a mapping"}[k]
}

// Pos is a line of a file. Line 0 is the file as a whole.
type Pos struct {
	File string
	Line int
}

func (p Pos) String() string {
	if p.Line == 0 {
		return p.File
	}
	return p.File + ":" + strconv.Itoa(p.Line)
}

// Node is one value. A field's Node has the position of the field's key. A nil Node is an absent value.
type Node struct {
	Pos
	Kind Kind
	// Text is a scalar as it was spelt, whatever its kind.
	Text   string
	Items  []*Node
	Fields map[string]*Node

	parent *Node
	key    string
	// blockLine is the line on which the text of a | block starts.
	blockLine int
}

// Keys returns the sorted keys of a mapping.
func (n *Node) Keys() []string { return slices.Sorted(maps.Keys(n.Fields)) }

// Absent reports whether the value is missing or null.
func (n *Node) Absent() bool { return n == nil || n.Kind == Null }

// Get returns the value at path, or nil. A list index is its decimal text.
func (n *Node) Get(path ...string) *Node {
	for _, key := range path {
		if n == nil {
			return nil
		}
		if i, err := strconv.Atoi(key); err == nil && i >= 0 && i < len(n.Items) {
			n = n.Items[i]
		} else {
			n = n.Fields[key]
		}
	}
	return n
}

// Nearest returns the value at as much of path as exists.
func (n *Node) Nearest(path ...string) *Node {
	for _, key := range path {
		next := n.Get(key)
		if next == nil {
			break
		}
		n = next
	}
	return n
}

// TextAt returns the scalar at path, or "".
func (n *Node) TextAt(path ...string) string {
	n = n.Get(path...)
	if n.Absent() {
		return ""
	}
	return n.Text
}

// ItemsAt returns the items of the list at path, if there is one.
func (n *Node) ItemsAt(path ...string) []*Node {
	n = n.Get(path...)
	if n == nil {
		return nil
	}
	return n.Items
}

// Path says where in its document the value was written, as in spec.sync.period.
func (n *Node) Path() string {
	// Paths are shortened, because a file may have many errors and each keeps its own copy of its path.
	const longest = 500
	var keys []string
	for length := 0; n.parent != nil; n = n.parent {
		length += len(n.key) + 1
		if length > longest {
			keys = append(keys, "…")
			break
		}
		keys = append(keys, n.key)
	}
	slices.Reverse(keys)
	return strings.Join(keys, ".")
}

// TextPos returns the place of a line of the value's text. Only a | block keeps its lines in the file.
func (n *Node) TextPos(line int) Pos {
	if n.blockLine == 0 {
		return n.Pos
	}
	last := strings.Count(strings.TrimSuffix(n.Text, "\n"), "\n") + 1
	return Pos{n.File, n.blockLine + min(line, last) - 1}
}

// JSON encodes the value with sorted keys. Numbers keep every digit.
// If rewrite is not nil, it gives the text of each string.
func (n *Node) JSON(rewrite func(*Node) string) json.RawMessage {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(n.value(rewrite)) // value yields only what JSON can hold
	return bytes.TrimSuffix(out.Bytes(), []byte("\n"))
}

func (n *Node) value(rewrite func(*Node) string) any {
	switch n.Kind {
	case Bool:
		return strings.EqualFold(n.Text, "true")
	case Number:
		return json.Number(jsonNumber(n.Text))
	case String:
		if rewrite != nil {
			return rewrite(n)
		}
		return n.Text
	case List:
		items := make([]any, len(n.Items))
		for i, item := range n.Items {
			items[i] = item.value(rewrite)
		}
		return items
	case Map:
		fields := make(map[string]any, len(n.Fields))
		for _, key := range n.Keys() {
			fields[key] = n.Fields[key].value(rewrite)
		}
		return fields
	}
	return nil
}

// The numbers of YAML 1.2, less those with leading zeros: 012345678901 is an account, and 0644 a mode.
var (
	decimal = regexp.MustCompile(`^([-+]?)(?:(0|[1-9][0-9]*)(?:\.([0-9]*))?|\.([0-9]+))([eE][-+]?[0-9]+)?$`)
	based   = regexp.MustCompile(`^(?:0x[0-9a-fA-F]+|0o[0-7]+)$`)
)

// maxBased bounds the cost of converting a hexadecimal or octal number, its prefix included.
const maxBased = 1002

// plainKind returns the kind of an unquoted scalar. As in YAML 1.2, NO and on are text.
func plainKind(text string) Kind {
	switch text {
	case "", "~", "null", "Null", "NULL":
		return Null
	case "true", "True", "TRUE", "false", "False", "FALSE":
		return Bool
	}
	if decimal.MatchString(text) || len(text) <= maxBased && based.MatchString(text) {
		return Number
	}
	return String
}

func jsonNumber(text string) string {
	m := decimal.FindStringSubmatch(text)
	if m == nil {
		n, _ := new(big.Int).SetString(text, 0)
		return n.String()
	}
	sign := strings.TrimPrefix(m[1], "+")
	whole := m[2]
	fraction := m[3] + m[4]
	exponent := m[5]
	if whole == "" {
		whole = "0"
	}
	if fraction != "" {
		fraction = "." + fraction
	}
	return sign + whole + fraction + exponent
}
