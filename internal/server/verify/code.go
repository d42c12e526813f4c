package verify

import (
	"fmt"
	"io"
	"math"

	"furrow/internal/archive"
	"furrow/internal/core/fault"
	"furrow/internal/server/blob"
	"furrow/internal/server/store"
	"furrow/internal/server/trees"
)

// IsArchive reports whether a blob is an archive of code.
func IsArchive(b store.Blob) bool { return b.Kind == store.ArchiveBlob || b.Kind == store.PackedBlob }

// censuses look for missing objects, by organization. They are kept from one archive to the next,
// which shares most of its directories.
type censuses map[string]*trees.Census

func (c censuses) of(orgID string) *trees.Census {
	if c[orgID] == nil {
		c[orgID] = trees.NewCensus(orgID, func(tx *store.Tx, names []string) (bool, error) {
			missing, err := tx.MissingObjects(orgID, names)
			return len(missing) > 0, err
		})
	}
	return c[orgID]
}

// tree looks for objects that are missing. One that is damaged is reported in its own turn.
func (e *examiner) tree(b store.Blob) {
	incomplete, err := e.censuses.of(b.Owner).Finds(e.tx, b.Name)
	if incomplete {
		e.flawed("A file or a directory of it is missing.")
	}
	if err != nil && !store.IsDamage(err) {
		e.err = fmt.Errorf("walk the tree: %w", err)
	}
}

// packed examines a tar.gz of an earlier release, which no server has converted yet or could convert.
func (e *examiner) packed(b store.Blob) {
	digest := archive.NewDigester()
	content := io.TeeReader(blob.ReadIn(e.tx, e.record.Content), digest)
	err := archive.Check(content, archive.Limits{Packed: math.MaxInt64})
	switch {
	case fault.CodeOf(err) != "":
		e.flawed("It cannot be unpacked.")
	case err != nil:
		e.err = err
	case digest.Digest() != b.Name:
		e.flawed("It does not have the digest that names it.")
	}
}
