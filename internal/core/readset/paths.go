package readset

import (
	"iter"
	"path"
)

// pathSet is a set of paths from the top of the tree.
type pathSet map[string]bool

func setOf(names []string) pathSet {
	set := make(pathSet, len(names))
	for _, name := range names {
		set[name] = true
	}
	return set
}

// hasAbove reports whether the set has a directory that the name is in, at any depth.
func (p pathSet) hasAbove(name string) bool {
	for dir := range above(name) {
		if p[dir] {
			return true
		}
	}
	return false
}

// above yields the directories that a name is in, from the nearest to the top.
func above(name string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for dir := path.Dir(name); dir != name && yield(dir); dir = path.Dir(name) {
			name = dir
		}
	}
}

// paths yields the path of each entry, with the bytes that the entry takes to store.
func (s Set) paths() iter.Seq2[string, int] {
	const quotes, fields = len(`"",`), len(`{"dir":"","pattern":"","deep":true},`)
	return func(yield func(string, int) bool) {
		for _, names := range [][]string{s.Files, s.Subtrees} {
			for _, name := range names {
				if !yield(name, len(name)+quotes) {
					return
				}
			}
		}
		for _, l := range s.Listings {
			if !yield(l.Dir, len(l.Dir)+len(l.Pattern)+fields) {
				return
			}
		}
	}
}
