package planjson

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"

	"furrow/internal/core/mask"
)

// side is a value before or after a change, with the two trees that mirror it.
// Each of those has true where the value is sensitive, or unknown.
type side struct{ value, marks, unknown any }

func (s side) sensitive() bool { return s.marks == true }

func (s side) isUnknown() bool { return s.unknown == true }

func (s side) field(key string) side {
	return side{asObject(s.value)[key], asObject(s.marks)[key], asObject(s.unknown)[key]}
}

// item returns the zero side for an index out of range.
func (s side) item(i int) side {
	at := func(tree any) any {
		if items := asArray(tree); 0 <= i && i < len(items) {
			return items[i]
		}
		return nil
	}
	return side{at(s.value), at(s.marks), at(s.unknown)}
}

// setField replaces the field key with child, under the name newKey.
func (s *side) setField(key, newKey string, child side) {
	move := func(tree, value any) {
		object := asObject(tree)
		if _, ok := object[key]; ok {
			delete(object, key)
			object[newKey] = value
		}
	}
	move(s.value, child.value)
	move(s.marks, child.marks)
	move(s.unknown, child.unknown)
	if anyTrue(child.marks) {
		if asObject(s.marks) == nil {
			s.marks = map[string]any{}
		}
		asObject(s.marks)[newKey] = child.marks
	}
}

func (s *side) setItem(i int, child side) {
	items := asArray(s.value)
	if i < 0 {
		return
	}
	items[i] = child.value
	if anyTrue(child.marks) {
		marks := asArray(s.marks)
		for len(marks) < len(items) {
			marks = append(marks, false)
		}
		marks[i], s.marks = child.marks, marks
	}
}

// markBySchema marks what the schema calls sensitive. Older engines leave some of it unmarked in their plans.
func (s *side) markBySchema(schema *shape) {
	switch {
	case s.value == nil || s.sensitive():
		return
	case schema.sensitive:
		s.marks = true
		return
	case schema.fields == nil && schema.element == nil:
		return
	}
	for _, key := range slices.Collect(maps.Keys(asObject(s.value))) {
		field := s.field(key)
		field.markBySchema(schema.child(key))
		s.setField(key, key, field)
	}
	for i := range asArray(s.value) {
		item := s.item(i)
		item.markBySchema(schema.child(strconv.Itoa(i)))
		s.setItem(i, item)
	}
}

// holdsSecret reports whether the value is a string or a number with a secret in it.
func (s side) holdsSecret(m *mask.Masker) bool {
	switch v := s.value.(type) {
	case string:
		return m.In(v)
	case json.Number:
		return m.In(v.String())
	}
	return false
}

// sensitiveLeaves appends the strings and numbers that are marked sensitive.
func (s side) sensitiveLeaves(leaves []string) []string {
	if s.sensitive() {
		return append(leaves, mask.Values([]byte(encode(s.value)))...)
	}
	for key := range asObject(s.marks) {
		leaves = s.field(key).sensitiveLeaves(leaves)
	}
	for i := range asArray(s.marks) {
		leaves = s.item(i).sensitiveLeaves(leaves)
	}
	return leaves
}

// fieldNames returns the keys of both sides, in order.
func fieldNames(before, after side) []string {
	var keys []string
	for _, tree := range []any{before.value, before.marks, after.value, after.marks, after.unknown} {
		keys = slices.AppendSeq(keys, maps.Keys(asObject(tree)))
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

func asObject(tree any) map[string]any {
	object, _ := tree.(map[string]any)
	return object
}

func asArray(tree any) []any {
	array, _ := tree.([]any)
	return array
}

// anyTrue reports whether a mirror tree marks anything.
func anyTrue(tree any) bool {
	for _, child := range asObject(tree) {
		if anyTrue(child) {
			return true
		}
	}
	return tree == true || slices.ContainsFunc(asArray(tree), anyTrue)
}
