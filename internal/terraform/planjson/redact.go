package planjson

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strconv"

	"furrow/internal/core/mask"
)

// firstNumber begins the placeholders for numbers, far from the plain values that they are compared with.
const firstNumber = 7_000_000_000

// redactor swaps secrets for placeholders of the same type. The CLI never prints them, but compares
// them to learn what changed, so equal values get equal placeholders and different values different ones.
// Placeholders count up in order of appearance, and so cannot be tested against a guess as a hash could.
type redactor struct {
	masker *mask.Masker
	// serials numbers the hidden strings and numbers.
	serials map[any]int
	// firstBools holds the first hidden bool at each place. That value's placeholder is false, and its opposite's is
	// true.
	firstBools map[place]bool
	// renamed holds the placeholders of the map keys that were hidden, by the place that they led to.
	renamed map[place]string
}

// place is an address and the keys below it. Indexes are left out, as items move.
type place string

func (p place) field(key string) place { return p + "\x00" + place(key) }

func newRedactor(m *mask.Masker) *redactor {
	return &redactor{masker: m, serials: map[any]int{}, firstBools: map[place]bool{}, renamed: map[place]string{}}
}

func (r *redactor) change(c *change, at place, s *shape) {
	before, after := c.sides()
	r.walk(&before, &after, at, s, false)
	c.Before = before.value
	c.BeforeSensitive = before.marks
	c.After = after.value
	c.AfterSensitive = after.marks
	for _, path := range c.ReplacePaths {
		r.path(path, at)
	}
}

// path renames the steps that name hidden keys.
func (r *redactor) path(steps []any, at place) {
	for i, step := range steps {
		if key, ok := step.(string); ok {
			at = at.field(key)
			if name, ok := r.renamed[at]; ok {
				steps[i] = name
			}
		}
	}
}

// walk redacts both sides together. What is secret on one is hidden on both, as the CLI hides it:
// the other side holds the same secret, or the one that it replaces.
func (r *redactor) walk(before, after *side, at place, s *shape, hidden bool) {
	hidden = hidden || before.sensitive() || after.sensitive()
	if !hidden && (s.sensitive || before.holdsSecret(r.masker) || after.holdsSecret(r.masker)) {
		hidden = true
		// The mark makes the CLI print "(sensitive value)" in place of the placeholder.
		for _, unmarked := range []*side{before, after} {
			if unmarked.value != nil || unmarked.isUnknown() {
				unmarked.marks = true
			}
		}
	}
	for _, key := range fieldNames(*before, *after) {
		b := before.field(key)
		a := after.field(key)
		name := key
		r.walk(&b, &a, at.field(key), s.child(key), hidden)
		if s.fields[key] == nil && (hidden || r.masker.In(key)) {
			name = r.text(key)
			r.renamed[at.field(key)] = name
		}
		before.setField(key, name, b)
		after.setField(key, name, a)
	}
	for _, p := range pairItems(*before, *after) {
		b, a := before.item(p.before), after.item(p.after)
		r.walk(&b, &a, at, s.child(strconv.Itoa(max(p.before, p.after))), hidden)
		before.setItem(p.before, b)
		after.setItem(p.after, a)
	}
	if hidden {
		before.value = r.placeholder(before.value, at)
		after.value = r.placeholder(after.value, at)
	}
}

// placeholder returns null, collections and "" as they are. The CLI takes "" for null.
func (r *redactor) placeholder(value any, at place) any {
	switch v := value.(type) {
	case string:
		if v != "" {
			return r.text(v)
		}
	case json.Number:
		return json.Number(strconv.FormatInt(firstNumber+int64(r.serial(v)), 10))
	case bool:
		if _, ok := r.firstBools[at]; !ok {
			r.firstBools[at] = v
		}
		return v != r.firstBools[at]
	}
	return value
}

func (r *redactor) text(secret string) string {
	return fmt.Sprintf("(sensitive %d)", r.serial(secret))
}

func (r *redactor) serial(secret any) int {
	if r.serials[secret] == 0 {
		r.serials[secret] = len(r.serials) + 1
	}
	return r.serials[secret]
}

// pair holds the indexes of an item before and after a change, or -1 where it is absent.
type pair struct{ before, after int }

// pairItems matches the items of two arrays much as the CLI will: equal ones wherever they stand,
// and the rest by position. Position alone would hide a plain item that a secret has pushed aside.
func pairItems(before, after side) []pair {
	olds, news := asArray(before.value), asArray(after.value)
	partners, taken := slices.Repeat([]int{-1}, len(olds)), make([]bool, len(news))
	match := func(i, j int) {
		partners[i] = j
		taken[j] = true
	}

	free := map[string][]int{}
	for j, item := range news {
		if j < len(olds) && reflect.DeepEqual(olds[j], item) {
			match(j, j)
		} else if len(olds) > 0 {
			key := encode(item)
			free[key] = append(free[key], j)
		}
	}
	for i, item := range olds {
		if partners[i] < 0 && len(free) > 0 {
			if key := encode(item); len(free[key]) > 0 {
				match(i, free[key][0])
				free[key] = free[key][1:]
			}
		}
	}
	var pairs []pair
	for i := range olds {
		if partners[i] < 0 && i < len(news) && !taken[i] && !drawnApart(before.item(i), after.item(i)) {
			match(i, i)
		}
		pairs = append(pairs, pair{i, partners[i]})
	}
	for j := range news {
		if !taken[j] {
			pairs = append(pairs, pair{-1, j})
		}
	}
	return pairs
}

// drawnApart reports whether the CLI may show one item removed and the other added, the plain one in clear.
func drawnApart(before, after side) bool {
	switch before.value.(type) {
	case string, json.Number:
		return before.sensitive() != after.sensitive()
	}
	return false
}
