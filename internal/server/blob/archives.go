package blob

import (
	"bytes"

	"furrow/internal/archive"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// CheckArchive refuses what a worker could not unpack.
func CheckArchive(env *usecase.Env, data []byte) error {
	return archive.Check(bytes.NewReader(data), env.ArchiveLimits())
}

// KeepArchive stores a checked archive once, and returns its digest.
func KeepArchive(tx *store.Tx, orgID string, data []byte) (string, error) {
	digest := archive.Digest(data)
	if have, err := tx.UseArchive(Archive(orgID, digest)); have || err != nil {
		return digest, err
	}
	return digest, tx.PutBlob(Archive(orgID, digest), data)
}
