package trees

import (
	"errors"
	"fmt"

	"furrow/internal/core/tree"
	"furrow/internal/server/store"
)

// Census walks the archives of one organization as they are stored, past the cache, and reads each directory only
// once. Archives of one repository share nearly all their directories, so all of them cost little more than one.
type Census struct {
	orgID string
	// matches says whether any of a directory's own objects, given by name, is one that is looked for.
	matches func(tx *store.Tx, names []string) (bool, error)
	found   map[tree.Digest]bool
}

// NewCensus looks for the objects that matches picks.
func NewCensus(orgID string, matches func(tx *store.Tx, names []string) (bool, error)) *Census {
	return &Census{orgID: orgID, matches: matches, found: map[tree.Digest]bool{tree.Empty: false}}
}

// Finds reports whether the archive has an object that is looked for. A damaged listing hides what is below it:
// the error is then a store.DamageError, unless something else is found.
func (c *Census) Finds(tx *store.Tx, name string) (bool, error) {
	a, err := Find(tx, c.orgID, name)
	if err != nil {
		return false, err
	}
	return c.findsBelow(tx, a.Root)
}

func (c *Census) findsBelow(tx *store.Tx, dir tree.Digest) (bool, error) {
	if found, seen := c.found[dir]; seen {
		return found, nil
	}
	listing, damage := tx.StoredListing(c.orgID, dir)
	if damage != nil && !store.IsDamage(damage) {
		return false, damage
	}
	names := []string{tx.Object(c.orgID, dir).Name}
	for _, e := range listing {
		if e.Kind.IsFile() {
			names = append(names, tx.Object(c.orgID, e.Digest).Name)
		}
	}
	found, err := c.matches(tx, names)
	if err != nil {
		return false, fmt.Errorf("examine a directory: %w", err)
	}
	for _, e := range listing {
		if found || e.Kind != tree.Directory {
			continue
		}
		found, err = c.findsBelow(tx, e.Digest)
		if err != nil && !store.IsDamage(err) {
			return false, err
		}
		damage = errors.Join(damage, err)
	}
	if !found && damage != nil {
		return false, damage
	}
	c.found[dir] = found
	return found, nil
}
