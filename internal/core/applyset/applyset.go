// Package applyset says which apply set owns a document. A set names a place that documents are applied from, such as a
// directory of a repository, and sets nest as paths do.
package applyset

import (
	"slices"
	"strings"
)

// MaxKeepers is how many other sets a document remembers. Beyond that, the oldest is forgotten.
const MaxKeepers = 16

// Origin is where one document of an apply comes from.
type Origin struct {
	Set   string `json:"set,omitempty" doc:"The set that the document is applied from."`
	File  string `json:"file,omitempty" doc:"The set that its file would be, if that were applied alone."`
	Local string `json:"local,omitempty" doc:"HOST/PATH of what was applied, which is its set where there is no git remote."`
	App   string `json:"app,omitempty" doc:"The set of the converge app that the file belongs to."`
}

// Covers reports whether other is the set, or lies below it.
func Covers(set, other string) bool {
	return set != "" && (other == set || strings.HasPrefix(other, set+"/"))
}

func related(a, b string) bool { return Covers(a, b) || Covers(b, a) }

func withoutHost(set string) string {
	_, path, _ := strings.Cut(set, "/")
	return path
}

// Is reports whether the origin counts as the same owner as the named set.
func (o Origin) Is(set string) bool {
	if set == "" {
		return false
	}
	return related(set, o.Set) || Covers(set, o.File) || set == o.App || related(withoutHost(set), withoutHost(o.Local))
}

// Membership is the sets that a stored document is in.
type Membership struct {
	// Owner may change the document, and prune it. Anyone may change a document that has none.
	Owner string
	// Keepers are the other sets that have applied the document without changing it, oldest first.
	Keepers []string
}

// Admits reports whether an apply from the origin may change the document.
func (m Membership) Admits(o Origin) bool { return m.Owner == "" || o.Is(m.Owner) }

// Applied returns the document's membership after an accepted apply from the origin.
func (m Membership) Applied(o Origin, takeOver bool) Membership {
	if o.Set == "" {
		return m
	}
	m.Keepers = slices.DeleteFunc(slices.Clone(m.Keepers), o.Is)
	switch {
	case !m.Admits(o) && !takeOver:
		m.Keepers = append(m.Keepers, o.Set)
		m.Keepers = m.Keepers[max(0, len(m.Keepers)-MaxKeepers):]
	case m.Owner != "" && m.Owner == o.App:
		// One file of an app was applied. The document stays where the app's prune finds it.
	case Covers(o.Set, m.Owner) && Covers(m.Owner, o.File):
		// Applying a whole tree must not make its directories owners of each other's documents.
	default:
		m.Owner = o.Set
	}
	return m
}

// Dropped returns the membership once a set no longer declares the document, and whether the document is then in no
// set.
func (m Membership) Dropped(set string) (next Membership, abandoned bool) {
	m.Keepers = slices.DeleteFunc(slices.Clone(m.Keepers), func(keeper string) bool { return Covers(set, keeper) })
	if !Covers(set, m.Owner) {
		return m, false
	}
	if len(m.Keepers) == 0 {
		return m, true
	}
	return Membership{Owner: m.Keepers[0], Keepers: m.Keepers[1:]}, false
}
