package readset

import (
	"path"
	"slices"

	"furrow/internal/core/tree"
)

// Affected returns the changes that touch the set. They must be as tree.Diff made them, with their entries.
func (s Set) Affected(changes []tree.Change) []tree.Change {
	if s.Everything != "" {
		return slices.Clone(changes)
	}
	index := s.index()
	var touching []tree.Change
	for _, change := range changes {
		if index.touchedBy(change) {
			touching = append(touching, change)
		}
	}
	return touching
}

// index is a set in the form that answers quickly.
type index struct {
	files, subtrees pathSet
	listings        map[string][]Listing
	// ways are the directories that lead to the entries.
	ways pathSet
}

func (s Set) index() index {
	x := index{files: setOf(s.Files), subtrees: setOf(s.Subtrees), listings: map[string][]Listing{}, ways: pathSet{}}
	for _, l := range s.Listings {
		x.listings[l.Dir] = append(x.listings[l.Dir], l)
		x.ways[l.Dir] = true
	}
	for name := range s.paths() {
		for dir := range above(name) {
			x.ways[dir] = true
		}
	}
	return x
}

func (x index) touchedBy(change tree.Change) bool {
	name := storable(change.Path)
	if x.files[name] || x.subtrees[name] || x.subtrees.hasAbove(name) {
		return true
	}
	// A link or a file that stands where a directory is looked for decides what is found beyond it.
	if x.ways[name] && change.Entry.Kind != tree.Directory {
		return true
	}
	isLink := change.Entry.Kind == tree.Link
	if change.Kind == tree.Modified && !isLink {
		return false
	}
	parent, base := path.Dir(name), path.Base(name)
	for dir := range above(name) {
		for _, l := range x.listings[dir] {
			// Whatever its own name, a link may lead to a directory with names that match.
			if l.Deep && isLink || (l.Deep || dir == parent) && l.matches(base) {
				return true
			}
		}
	}
	return false
}

func (l Listing) matches(name string) bool {
	if l.Pattern == "" {
		return true
	}
	matched, err := path.Match(l.Pattern, name)
	return matched || err != nil
}
