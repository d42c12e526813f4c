// Package readset describes the part of a tree that a run reads, and says which changes touch it.
package readset

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Set is what a run's result may depend on. Its JSON is stored.
//
// Paths are clean, and lead from the top of the tree, which is ".". They need not exist. No link is on their way: the
// worker has put each link that it met among Files, beside the place that the link led to.
type Set struct {
	// Files count with their content and permissions, and with whether they exist.
	Files []string `json:"files,omitempty"`
	// Listings count with the names that they hold.
	Listings []Listing `json:"listings,omitempty"`
	// Subtrees count with all that is in them.
	Subtrees []string `json:"subtrees,omitempty"`
	// Everything, unless it is empty, says why every change counts.
	Everything string `json:"everything,omitempty"`
}

// Listing is a directory in which an entry counts when it is added or removed, or is a link that is given a new target.
type Listing struct {
	Dir string `json:"dir"`
	// Pattern limits the listing to the names that it matches, by the rules of path.Match.
	Pattern string `json:"pattern,omitempty"`
	// Deep takes in the directories below Dir too.
	Deep bool `json:"deep,omitempty"`
}

// Everything returns the set that every change touches.
func Everything(reason string) Set { return Set{Everything: reason} }

// Merge returns a set that is touched by whatever touches one of the sets. It is sorted, and no larger than MaxSize.
func Merge(sets ...Set) Set {
	var all Set
	for _, s := range sets {
		if s.Everything != "" {
			return Everything(s.Everything)
		}
		for _, name := range s.Files {
			all.Files = append(all.Files, storable(name))
		}
		for _, l := range s.Listings {
			all.Listings = append(all.Listings, Listing{Dir: storable(l.Dir), Pattern: storable(l.Pattern), Deep: l.Deep})
		}
		for _, dir := range s.Subtrees {
			all.Subtrees = append(all.Subtrees, storable(dir))
		}
	}
	all.tidy()
	for all.size() > MaxSize {
		all.Subtrees = append(all.Subtrees, all.crowded())
		all.tidy()
	}
	return all
}

// storable returns a name that JSON gives back unchanged. Changes are compared in the same spelling.
func storable(name string) string { return strings.ToValidUTF8(name, "\uFFFD") }

// tidy sorts the set, and drops what is said twice or lies in one of its subtrees.
func (s *Set) tidy() {
	subtrees := setOf(s.Subtrees)
	inSubtree := func(name string) bool { return subtrees[name] || subtrees.hasAbove(name) }
	s.Files = slices.DeleteFunc(s.Files, inSubtree)
	s.Listings = slices.DeleteFunc(s.Listings, func(l Listing) bool { return inSubtree(l.Dir) })
	s.Subtrees = slices.DeleteFunc(s.Subtrees, subtrees.hasAbove)

	slices.Sort(s.Files)
	slices.Sort(s.Subtrees)
	slices.SortFunc(s.Listings, func(a, b Listing) int {
		return cmp.Or(strings.Compare(a.Dir, b.Dir), strings.Compare(a.glob(), b.glob()), len(a.Pattern)-len(b.Pattern))
	})
	s.Files = slices.Compact(s.Files)
	s.Subtrees = slices.Compact(s.Subtrees)
	s.Listings = slices.Compact(s.Listings)
}

// Equal reports whether two results of Merge are the same.
func (s Set) Equal(other Set) bool {
	return s.Everything == other.Everything && slices.Equal(s.Files, other.Files) &&
		slices.Equal(s.Listings, other.Listings) && slices.Equal(s.Subtrees, other.Subtrees)
}

// Lines describes the set to people, with one entry to a line.
func (s Set) Lines() []string {
	if s.Everything != "" {
		return []string{"every file, because " + s.Everything}
	}
	lines := slices.Clone(s.Files)
	for _, dir := range s.Subtrees {
		lines = append(lines, strings.TrimPrefix(dir+"/**", "./"))
	}
	for _, l := range s.Listings {
		lines = append(lines, fmt.Sprintf("%s (when added or removed)", strings.TrimPrefix(l.Dir+"/"+l.glob(), "./")))
	}
	slices.Sort(lines)
	return lines
}

func (l Listing) glob() string {
	if l.Deep {
		return "**/" + cmp.Or(l.Pattern, "*")
	}
	return cmp.Or(l.Pattern, "*")
}
