package blob

import (
	"bytes"
	"context"
	"io"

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

// ArchiveUpload is an archive that has been received and checked, and is not kept yet.
type ArchiveUpload struct {
	upload *Upload
	// Digest names the archive.
	Digest string
}

// PutArchive is Put for an archive of code. It refuses one that a worker could not unpack.
func PutArchive(
	ctx context.Context, env *usecase.Env, body io.Reader, admit func() error, keep func(ArchiveUpload) error,
) error {
	digester := archive.NewDigester()
	return Put(ctx, env, io.TeeReader(body, digester), admit, func(upload *Upload) error {
		if err := archive.Check(newReader(ctx, env, upload.content), env.ArchiveLimits()); err != nil {
			return err
		}
		return keep(ArchiveUpload{upload: upload, Digest: digester.Digest()})
	})
}

// KeepFor stores the archive for an organization, unless that has it already.
func (a ArchiveUpload) KeepFor(tx *store.Tx, orgID string) error {
	name := Archive(orgID, a.Digest)
	have, err := tx.UseArchive(name)
	if err != nil || have {
		return err
	}
	return a.upload.KeepAs(tx, name)
}
