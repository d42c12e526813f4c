package trees

import (
	"bytes"
	"slices"

	"furrow/internal/server/store"
)

// The blob of an archive holds recordMagic, the root's digest, and then the original, if there is one.
const recordMagic = "tree\n"

// maxOriginal is the largest tar.gz that is kept beside its tree. Clients of the HCP API, and go-tfe's own tests,
// expect to download the very bytes that they uploaded. A larger one is packed anew.
const maxOriginal = 64 << 10

func (a Archive) encode() []byte { return slices.Concat([]byte(recordMagic), a.Root[:], a.original) }

func decodeArchive(b store.Blob, record []byte) (Archive, error) {
	a := Archive{OrgID: b.Owner, Name: b.Name}
	rest, ok := bytes.CutPrefix(record, []byte(recordMagic))
	if !ok || len(rest) < len(a.Root) {
		// This is a tar.gz that Convert could not read.
		return Archive{}, &store.DamageError{Label: b.Label()}
	}
	a.original = rest[copy(a.Root[:], rest):]
	return a, nil
}
