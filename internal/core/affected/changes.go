package affected

import (
	"errors"
	"slices"
	"sync"

	"furrow/internal/core/readset"
	"furrow/internal/core/tree"
)

// Differ returns the changes between two archives, which the caller must leave as they are.
type Differ func(from, to string) ([]tree.Change, error)

// ErrMissing is a Differ's answer if an archive is gone or damaged. Any file may then have changed.
var ErrMissing = errors.New("the archive cannot be read")

func ignoreMissing(err error) error {
	if errors.Is(err, ErrMissing) {
		return nil
	}
	return err
}

// Touched reports whether two copies differ in the set, or in a file that one of the globs matches.
// The globs are relative to the root module of the first copy.
func Touched(set readset.Set, globs []string, from, to Copy, diff Differ) (bool, error) {
	if from.Archive == to.Archive {
		return false, nil
	}
	changes, err := diff(from.Archive, to.Archive)
	if err != nil {
		return true, ignoreMissing(err)
	}
	return len(touching(set, globs, from.Subdir, changes)) > 0, nil
}

// touching returns, in their order, the changes that touch the set or match one of the globs.
func touching(set readset.Set, globs []string, subdir string, changes []tree.Change) []tree.Change {
	read := set.Affected(changes)
	if len(globs) == 0 {
		return read
	}
	isRead := make(map[string]bool, len(read))
	for _, change := range read {
		isRead[change.Path] = true
	}
	matchers := newMatchers(globs, subdir)
	return slices.DeleteFunc(slices.Clone(changes), func(change tree.Change) bool {
		return !isRead[change.Path] && !slices.ContainsFunc(matchers, func(m matcher) bool { return m.matches(change) })
	})
}

// maxCachedChanges keeps a DiffCache to some tens of megabytes.
const maxCachedChanges = 100_000

// DiffCache remembers the changes between pairs of archives, which all the workspaces of a repository ask for.
// Its zero value is ready for use by many goroutines.
type DiffCache struct {
	mu    sync.Mutex
	diffs map[archivePair][]tree.Change
	size  int
}

type archivePair struct{ orgID, from, to string }

// For returns a Differ of an organization's archives that asks load only once for each pair.
func (c *DiffCache) For(orgID string, load Differ) Differ {
	return func(from, to string) ([]tree.Change, error) {
		pair := archivePair{orgID, from, to}
		c.mu.Lock()
		changes, cached := c.diffs[pair]
		c.mu.Unlock()
		if cached {
			return changes, nil
		}
		changes, err := load(from, to)
		if err == nil {
			c.add(pair, changes)
		}
		return changes, err
	}
}

// add empties a full cache, since a pair is in demand only for a short time after a push.
func (c *DiffCache) add(pair archivePair, changes []tree.Change) {
	c.mu.Lock()
	defer c.mu.Unlock()
	size := len(changes) + 1
	if c.diffs == nil || c.size+size > maxCachedChanges {
		c.diffs = map[archivePair][]tree.Change{}
		c.size = 0
	}
	c.diffs[pair] = changes
	c.size += size
}
