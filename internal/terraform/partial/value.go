package partial

import "slices"

// value answers with the texts that a part of some value may be. The steps lead to that part. Where they lead to a
// collection, the answer has all the texts in it. Null, and a part that does not exist, have no text.
//
// Asking by steps means that only what a path is made of is ever evaluated.
type value func(steps []step) []string

// step leads from a collection to some of its members, or to their keys.
type step struct {
	kind stepKind
	// names are those that toNamed may lead to.
	names []string
}

type stepKind int

const (
	toNamed stepKind = iota
	toAny
	// toKeys leads to what a for expression takes as keys, and toEachKeys to what for_each does.
	toKeys
	toEachKeys
)

// named returns the step to a member whose name is one of the texts.
func named(texts ...string) step {
	if slices.ContainsFunc(texts, func(text string) bool { return !Known(text) }) {
		return step{kind: toAny}
	}
	return step{names: texts}
}

// mayReach reports whether the step may lead to a member that has one of the keys.
func (s step) mayReach(keys []string) bool {
	return s.kind == toAny ||
		slices.ContainsFunc(keys, func(key string) bool { return !Known(key) || slices.Contains(s.names, key) })
}

func (s step) wantsKeys() bool { return s.kind == toKeys || s.kind == toEachKeys }

func unknown([]step) []string { return anything() }

// scalar returns the value that is one of the texts.
func scalar(texts func() []string) value {
	return func(steps []step) []string {
		if len(steps) == 0 {
			return texts()
		}
		// A wholly unknown text stands for a value of any type.
		if slices.Contains(texts(), Unknown) {
			return anything()
		}
		return nil
	}
}

func constant(text string) value { return scalar(func() []string { return []string{text} }) }

// part returns the part of a value that some steps lead to.
func (v value) part(first ...step) value {
	return func(steps []step) []string { return v(slices.Concat(first, steps)) }
}

// either returns the value that is any of those given.
func either(values ...value) value {
	return func(steps []step) []string {
		var texts []string
		for _, v := range values {
			texts = union(texts, v(steps))
		}
		return texts
	}
}

// list returns a list or a set in which each member may be the given value.
func list(member value) value {
	return func(steps []step) []string {
		switch {
		case len(steps) == 0, steps[0].kind == toEachKeys:
			return member(nil)
		case steps[0].kind == toKeys:
			return anything()
		}
		return member(steps[1:])
	}
}

// member is an attribute of an object, or an element of a map.
type member struct{ key, value value }

func object(members ...member) value {
	return func(steps []step) []string {
		var texts []string
		for _, m := range members {
			switch {
			case len(steps) == 0:
				texts = union(texts, m.value(nil))
			case steps[0].wantsKeys():
				texts = union(texts, m.key(nil))
			case steps[0].mayReach(m.key(nil)):
				texts = union(texts, m.value(steps[1:]))
			}
		}
		return texts
	}
}

// namespace returns a value, such as var, of which something is known only when a member is asked for by name.
func namespace(find func(name string) value) value {
	return func(steps []step) []string {
		if len(steps) == 0 || steps[0].kind != toNamed {
			return anything()
		}
		var texts []string
		for _, name := range steps[0].names {
			texts = union(texts, find(name)(steps[1:]))
		}
		return texts
	}
}

// iterator returns what each, or a dynamic block's iterator, is for a collection.
func iterator(collection value, keys stepKind) value {
	return object(
		member{constant("key"), collection.part(step{kind: keys})},
		member{constant("value"), collection.part(step{kind: toAny})},
	)
}
