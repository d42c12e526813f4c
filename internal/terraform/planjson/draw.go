package planjson

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strconv"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"furrow/internal/core/mask"
	"furrow/internal/core/run"
)

// Withheld stands for a value that is not shown because it may be a secret that nothing marks.
const Withheld = "(hidden)"

const (
	// maxContextBytes is the longest unchanged value that is shown to tell what a change belongs to.
	maxContextBytes = 200
	// maxContextFields is the most fields that an element of a list may have for all of them to be shown.
	maxContextFields = 12
)

// drawer writes the diff of one resource instance or output, much as the engines print it.
type drawer struct {
	// masker has the run's secrets, and marked the change's own sensitive values.
	masker, marked *mask.Masker
	// schemaless says that an array may be a set, and that a null may be an attribute that is not set.
	schemaless bool
	// whole shows unchanged values too, and withhold shows no value at all.
	whole, withhold bool
	// unplanned says that the change was not planned from the run's variables. A value that replaces a known secret may
	// then be a newer secret, which the masker does not know.
	unplanned bool
	// rotated marks the places in an array's elements where the other side of the change has a secret. The value at
	// such a place is probably that secret's predecessor or successor.
	rotated map[sidedPlace]bool
	lines   []run.DiffLine
}

// sidedPlace is a place within the elements that are removed, or within those that are added.
type sidedPlace struct {
	place place
	op    run.Op
}

// counterpart returns the side on which a secret that is added or removed may have been rotated, or run.Kept for none.
func (d *drawer) counterpart(op run.Op) run.Op {
	switch {
	case op == run.Added:
		return run.Removed
	case op == run.Removed && d.unplanned:
		return run.Added
	}
	return run.Kept
}

// slot is one side of a value that may be absent, which is not the same as null.
type slot struct {
	side
	present bool
}

// spot is where a value stands in a diff.
type spot struct {
	depth int
	// name comes before the value's equals sign. A nested block has a label in its place.
	name, label string
	// path is the value's path as sync.ignore matches it. It is not extended within a JSON string.
	path     string
	inString bool
	place    place
	shape    *shape
	// forcing holds what is left of the paths that force a replacement and lead through here.
	forcing [][]string
	// amongOthers says that the value is one of several elements, so its unchanged fields are needed to identify it.
	amongOthers bool
}

// below returns the spot of a field or an element. The step is its key or index as it may be shown.
func (at spot) below(key, step string) spot {
	child := spot{depth: at.depth + 1, inString: at.inString, place: at.place, shape: at.shape.child(key)}
	switch {
	case at.inString:
	case at.path == "":
		child.path = step
	default:
		child.path = at.path + "." + step
	}
	for _, path := range at.forcing {
		if len(path) > 0 && path[0] == key {
			child.forcing = append(child.forcing, path[1:])
		}
	}
	return child
}

func (at spot) line(op run.Op, value string) run.DiffLine {
	line := run.DiffLine{Op: op, Depth: at.depth, Name: at.name, Value: value}
	if at.label != "" {
		line.Value = at.label + " " + value
	}
	if op != run.Kept {
		line.Path = at.path
	}
	return line
}

func (d *drawer) add(line run.DiffLine) { d.lines = append(d.lines, line) }

func (d *drawer) end(at spot, text string) {
	d.add(run.DiffLine{Depth: at.depth, Value: text, End: true})
}

// folded draws one line in place of n unchanged things.
func (d *drawer) folded(depth, n int, noun string) {
	if n == 0 {
		return
	}
	if n > 1 {
		noun += "s"
	}
	d.add(run.DiffLine{Depth: depth, Note: fmt.Sprintf("%d unchanged %s", n, noun)})
}

func opOf(before, after slot) run.Op {
	switch {
	case !before.present:
		return run.Added
	case !after.present:
		return run.Removed
	case anyTrue(after.unknown), !reflect.DeepEqual(before.value, after.value), !sameMarks(before.side, after.side):
		return run.Changed
	}
	return run.Kept
}

func sameMarks(before, after side) bool {
	if before.value == nil || before.sensitive() && after.sensitive() {
		return true
	}
	if before.sensitive() || after.sensitive() {
		return false
	}
	if !anyTrue(before.marks) && !anyTrue(after.marks) {
		return true
	}
	for key := range asObject(before.value) {
		if !sameMarks(before.field(key), after.field(key)) {
			return false
		}
	}
	for i := range asArray(before.value) {
		if !sameMarks(before.item(i), after.item(i)) {
			return false
		}
	}
	return true
}

// resource draws the attributes of a resource instance. A side whose value is null is absent.
func (d *drawer) resource(before, after side, s *shape, forcing [][]string) []run.DiffLine {
	b := slot{side: before, present: before.value != nil}
	a := slot{side: after, present: after.value != nil || anyTrue(after.unknown)}
	if before.sensitive() || after.sensitive() {
		d.value(spot{shape: s}, b, a)
	} else {
		d.fields(spot{depth: -1, shape: s, forcing: forcing}, opOf(b, a), b, a)
	}
	return d.lines
}

// value draws a value, of which at least one side is present.
func (d *drawer) value(at spot, before, after slot) {
	first := len(d.lines)
	op := opOf(before, after)
	sample := after.value
	if sample == nil {
		sample = before.value
	}
	_, isObject := sample.(map[string]any)
	_, isArray := sample.([]any)
	_, isString := sample.(string)

	switch {
	case before.sensitive() || after.sensitive():
		d.hidden(at, op, before, after)
	case after.isUnknown():
		d.unknown(at, before, after)
	case op == run.Changed && reflect.TypeOf(before.value) != reflect.TypeOf(after.value):
		d.retyped(at, before, after)
	case isObject:
		d.object(at, op, before, after)
	case isArray:
		d.array(at, op, before, after)
	case isString:
		d.text(at, op, before, after)
	default:
		d.scalar(at, op, before, after)
	}

	// If a path that forces replacement cannot be followed to its end, as into a set or a secret, mark the last value
	// on it.
	drawn := d.lines[first:]
	if len(at.forcing) > 0 && !slices.ContainsFunc(drawn, func(l run.DiffLine) bool { return l.Forces }) {
		for i, line := range drawn {
			drawn[i].Forces = line.Depth == at.depth && line.Op != run.Kept
		}
	}
}

// hidden draws a secret. If either side is secret, both are hidden: the other side is probably the same secret before
// or after a rotation.
func (d *drawer) hidden(at spot, op run.Op, before, after slot) {
	line := at.line(op, mask.Placeholder)
	switch {
	case after.isUnknown():
		line.Value = Unknown
		if before.value != nil {
			line.Was = mask.Placeholder
		}
	case op != run.Changed:
	case before.value == nil:
		line.Was = "null"
	case after.value == nil:
		line.Was = mask.Placeholder
		line.Value = "null"
	case before.sensitive() != after.sensitive():
		line.Note = "becomes sensitive"
		if before.sensitive() {
			line.Note = "is no longer sensitive"
		}
		if reflect.DeepEqual(before.value, after.value) {
			line.Note += ", and keeps its value"
		}
	}
	d.add(line)
}

// unknown draws a value that only the apply will tell, after what it has been.
func (d *drawer) unknown(at spot, before, after slot) {
	if !before.present {
		d.add(at.line(run.Added, Unknown))
		return
	}
	first := len(d.lines)
	at.forcing = nil
	d.value(at, before, slot{})
	drawn := d.lines[first:]
	switch {
	case at.shape.block:
		d.value(at, slot{}, after)
	case len(drawn) == 1:
		drawn[0].Op = run.Changed
		drawn[0].Was = drawn[0].Value
		drawn[0].Value = Unknown
	default:
		drawn[0].Op = run.Changed
		drawn[len(drawn)-1].Value += " -> " + Unknown
	}
}

// retyped draws a value that changes its type, or that becomes or ceases to be null.
func (d *drawer) retyped(at spot, before, after slot) {
	// Between values of different types, there is no telling which part is a secret's predecessor.
	if before.value != nil && after.value != nil && (d.hasSecret(before.side) || d.hasSecret(after.side)) {
		d.hidden(at, run.Changed, before, after)
		return
	}
	first := len(d.lines)
	at.forcing = nil
	d.value(at, before, slot{})
	d.value(at, slot{}, after)
	if drawn := d.lines[first:]; len(drawn) == 2 {
		drawn[0].Op = run.Changed
		drawn[0].Was = drawn[0].Value
		drawn[0].Value = drawn[1].Value
		d.lines = d.lines[:first+1]
	}
}

// secretIn reports whether text holds a value that is known to be secret.
func (d *drawer) secretIn(text string) bool { return d.masker.In(text) || d.marked.In(text) }

func (d *drawer) masked(text string) string { return d.marked.Text(d.masker.Text(text)) }

// hasSecret reports whether one of the run's secrets is anywhere in the value.
func (d *drawer) hasSecret(s side) bool { return d.masker.Contains(json.RawMessage(encode(s.value))) }

// scalar draws a value on one line.
func (d *drawer) scalar(at spot, op run.Op, before, after slot) {
	secret := d.rotated[sidedPlace{at.place, op}]
	for _, s := range []slot{before, after} {
		secret = secret || s.holdsSecret(d.masker) || s.holdsSecret(d.marked)
	}
	if secret {
		d.hidden(at, op, before, after)
		return
	}
	line := at.line(op, d.literal(after.value))
	switch op {
	case run.Removed:
		line = at.line(op, d.literal(before.value))
	case run.Changed:
		line.Was, line.Value = foldShared(d.literal(before.value), line.Value)
	}
	d.add(line)
}

func (d *drawer) literal(value any) string {
	if d.withhold && value != nil {
		return Withheld
	}
	if text, ok := value.(string); ok {
		return strconv.Quote(text)
	}
	return encode(value)
}

func (d *drawer) object(at spot, op run.Op, before, after slot) {
	first := len(d.lines)
	d.add(at.line(op, "{"))
	d.fields(at, op, before, after)
	d.close(at, first, "}")
}

// close ends the value that was opened on the line first. An empty one takes only that line.
func (d *drawer) close(at spot, first int, bracket string) {
	if len(d.lines) == first+1 {
		d.lines[first].Value += bracket
		return
	}
	d.end(at, bracket)
}

// fields draws the attributes of an object or the entries of a map. Nested blocks come last.
func (d *drawer) fields(at spot, op run.Op, before, after slot) {
	isResource := at.depth < 0
	keys := fieldNames(before.side, after.side)
	rank := func(key string) int {
		if at.shape.child(key).block {
			return 1
		}
		return 0
	}
	slices.SortStableFunc(keys, func(a, b string) int { return cmp.Compare(rank(a), rank(b)) })
	tellsApart := at.amongOthers && len(keys) <= maxContextFields

	unchanged := 0
	for _, key := range keys {
		// A schema's names are no secrets, and its attributes are null when they are not set.
		declared := isResource || at.shape.fields[key] != nil
		shown := key
		if !declared {
			shown = d.masked(key)
		}
		child := at.below(key, shown)
		child.place = at.place.field(key)
		child.name = keyName(shown)

		nullIsUnset := declared || d.schemaless && op != run.Changed
		b := before.entry(key, nullIsUnset, child.shape.block)
		a := after.entry(key, nullIsUnset, child.shape.block)
		if !b.present && !a.present {
			continue
		}
		if child.shape.block {
			child.name, child.label = "", child.name
		}
		foldable := !d.whole && (op == run.Changed || isResource) && opOf(b, a) == run.Kept
		identifies := tellsApart || key == "id" || key == "name"
		if foldable && (!identifies || !isShort(b.value)) {
			unchanged++
			continue
		}
		d.value(child, b, a)
	}
	d.folded(at.depth+1, unchanged, "attribute")
}

// entry returns a field of an object. An empty list of nested blocks is no block.
func (s slot) entry(key string, nullIsUnset, isBlock bool) slot {
	field := s.field(key)
	_, present := asObject(s.value)[key]
	blocks, isList := field.value.([]any)
	if nullIsUnset && field.value == nil || isBlock && isList && len(blocks) == 0 {
		present = false
	}
	return slot{side: field, present: present || field.isUnknown()}
}

func isShort(value any) bool { return len(encode(value)) <= maxContextBytes }

// keyName quotes a key that is not a plain name, so that "a.b" is not taken for a path.
func keyName(key string) string {
	if hclsyntax.ValidIdentifier(key) {
		return key
	}
	return strconv.Quote(key)
}
