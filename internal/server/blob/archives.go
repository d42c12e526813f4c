package blob

import (
	"context"
	"io"

	"furrow/internal/archive"
	"furrow/internal/core/fault"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// KeepArchive stores an archive that the server has packed itself, unless it is stored already,
// and returns its digest.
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

// ArchiveSource is where an archive is received from.
type ArchiveSource struct {
	Body io.Reader
	// Digest is the one that the sender has announced, if any.
	Digest string
	// Admit is passed to Put.
	Admit func() error
}

// PutArchive is Put for an archive of code. It refuses one that a worker could not unpack.
func PutArchive(ctx context.Context, env *usecase.Env, from ArchiveSource, keep func(ArchiveUpload) error) error {
	digester := archive.NewDigester()
	return Put(ctx, env, io.TeeReader(from.Body, digester), from.Admit, func(upload *Upload) error {
		digest := digester.Digest()
		if from.Digest != "" && digest != from.Digest {
			return fault.New(fault.Invalid, "the archive's digest is %s, not %s; send it again", digest, from.Digest)
		}
		if err := archive.Check(newReader(ctx, env, upload.content), env.ArchiveLimits()); err != nil {
			return err
		}
		return keep(ArchiveUpload{upload: upload, Digest: digest})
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
