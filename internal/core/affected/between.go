package affected

import (
	"furrow/internal/core/readset"
	"furrow/internal/core/tree"
)

// Between returns the changes from an archive to a copy that touch the set or match one of the globs.
// The error is ErrMissing if the archives cannot be compared.
func Between(set readset.Set, globs []string, from string, to Copy, diff Differ) ([]tree.Change, error) {
	if from == to.Archive {
		return nil, nil
	}
	changes, err := diff(from, to.Archive)
	if err != nil {
		return nil, err
	}
	return touching(set, globs, to.Subdir, changes), nil
}
