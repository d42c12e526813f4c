package review

import "slices"

// maxUnordered is how many partly unknown elements of one collection are matched in any order. The work is cubic.
const maxUnordered = 200

// Value is a planned value, with keyed digests in place of all that it holds.
type Value struct {
	// Unknown says that only the apply will tell the value.
	Unknown bool `json:"unknown,omitempty"`
	Null    bool `json:"null,omitempty"`
	// Digest stands for the whole value, if all of it is known.
	Digest string `json:"digest,omitempty"`
	// Fields are those of an object or a map, by the digests of their keys. Items are those of a list or a set.
	Fields map[string]Value `json:"fields,omitempty"`
	Items  []Value          `json:"items,omitempty"`
}

func (v Value) known() bool { return v.Digest != "" }

// admits reports whether actual has every part of v that is known.
func (v Value) admits(actual Value) bool {
	switch {
	case v.Unknown:
		return true
	case v.known():
		return v.Digest == actual.Digest
	case len(v.Items) > 0:
		return slices.EqualFunc(v.Items, actual.Items, Value.admits) || admitsAsSet(v.Items, actual.Items)
	case len(v.Fields) != len(actual.Fields):
		return false
	}
	for key, field := range v.Fields {
		if other, ok := actual.Fields[key]; !ok || !field.admits(other) {
			return false
		}
	}
	return true
}

// admitsAsSet is for sets, which a plan writes as it does lists. An element of a set moves once it is known, and may
// turn out to equal another. Elements that were known keep their order, so a reordered list is not admitted.
func admitsAsSet(expected, actual []Value) bool {
	known := slices.DeleteFunc(slices.Clone(expected), func(v Value) bool { return !v.known() })
	partial := slices.DeleteFunc(slices.Clone(expected), Value.known)
	var rest []Value
	for _, item := range actual {
		if len(known) > 0 && known[0].admits(item) {
			known = known[1:]
		} else {
			rest = append(rest, item)
		}
	}
	if len(known) > 0 || len(rest) > len(partial) || len(partial) > maxUnordered {
		return false
	}
	isLost := func(v Value) bool { return !slices.ContainsFunc(actual, v.admits) }
	return !slices.ContainsFunc(partial, isLost) && eachHasItsOwn(rest, partial)
}

// eachHasItsOwn reports whether each actual item is admitted by a different expected one. It is a bipartite matching.
func eachHasItsOwn(actual, expected []Value) bool {
	holder := map[int]int{}
	var place func(item int, tried map[int]bool) bool
	place = func(item int, tried map[int]bool) bool {
		for slot, v := range expected {
			if tried[slot] || !v.admits(actual[item]) {
				continue
			}
			tried[slot] = true
			if other, taken := holder[slot]; !taken || place(other, tried) {
				holder[slot] = item
				return true
			}
		}
		return false
	}
	for item := range actual {
		if !place(item, map[int]bool{}) {
			return false
		}
	}
	return true
}

// pruned returns the value without the parts that admits never looks at.
func (v Value) pruned() Value {
	if v.known() {
		return Value{Null: v.Null, Digest: v.Digest}
	}
	pruned := Value{Unknown: v.Unknown, Fields: prunedAll(v.Fields)}
	for _, item := range v.Items {
		pruned.Items = append(pruned.Items, item.pruned())
	}
	return pruned
}

func prunedAll(values map[string]Value) map[string]Value {
	pruned := make(map[string]Value, len(values))
	for key, v := range values {
		pruned[key] = v.pruned()
	}
	return pruned
}
