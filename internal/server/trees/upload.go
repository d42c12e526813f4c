package trees

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"furrow/internal/archive"
	"furrow/internal/core/fault"
	"furrow/internal/core/tree"
	"furrow/internal/server/blob"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// Upload is a tree that has been received and checked, and is no archive yet.
// If it is never kept, Sweep deletes what it has stored.
type Upload struct {
	Archive
	pending batch
	stored  []string
	// borrowsFrom are the archives that have the objects which were not sent.
	borrowsFrom []Archive
}

// errOutrun is no refusal, so the sender tries again.
var errOutrun = errors.New("a part of the upload was deleted before the rest had arrived")

// Keep makes the upload an archive, unless the organization has one of that name already.
func (u *Upload) Keep(tx *store.Tx) error {
	exists, err := tx.UseArchive(blob.Archive(u.OrgID, u.Name))
	if err != nil || exists {
		return err
	}
	return u.write(tx)
}

// write makes sure of every object in the transaction that names them, so no sweep can come between.
func (u *Upload) write(tx *store.Tx) error {
	for _, lender := range u.borrowsFrom {
		exists, err := tx.UseArchive(blob.Archive(lender.OrgID, lender.Name))
		if err != nil {
			return fmt.Errorf("mark archive %s as used: %w", lender.Name, err)
		}
		if !exists {
			return errOutrun
		}
	}
	missing, err := tx.UseObjects(u.OrgID, u.stored)
	if err != nil {
		return fmt.Errorf("mark the objects as used: %w", err)
	}
	if len(missing) > 0 {
		return errOutrun
	}
	if err := u.pending.store(tx, u.OrgID); err != nil {
		return err
	}
	return tx.PutBlob(blob.Archive(u.OrgID, u.Name), u.encode())
}

// Split reads a tar.gz as it arrives, and stores its files. It refuses one that a worker could not unpack.
// The upload is named by the digest of the tar.gz.
func Split(ctx context.Context, env *usecase.Env, orgID string, body io.Reader) (*Upload, error) {
	limits := env.ArchiveLimits()
	body = limits.Meter(body)
	upload, err := split(&writer{ctx: ctx, env: env, orgID: orgID}, body, limits)
	if fault.CodeOf(err) == "" {
		return upload, err
	}
	// A client that is still sending would not hear the refusal. Being too large is the first thing to tell it.
	_, rest := io.Copy(io.Discard, body)
	if fault.CodeOf(rest) != "" {
		err = rest
	}
	return nil, err
}

func split(w *writer, body io.Reader, limits archive.Limits) (*Upload, error) {
	digester, original := archive.NewDigester(), &smallCopy{}
	t, err := archive.Split(io.TeeReader(body, io.MultiWriter(digester, original)), limits, w.put)
	if err != nil {
		return nil, err
	}
	if err := eachListing(t, w.putListing); err != nil {
		return nil, err
	}
	return w.upload(Archive{Name: digester.Digest(), Root: t.Root, original: original.data}), nil
}

// smallCopy keeps what is written to it, unless that comes to more than maxOriginal.
type smallCopy struct {
	data []byte
	size int64
}

func (c *smallCopy) Write(p []byte) (int, error) {
	c.size += int64(len(p))
	if c.size > maxOriginal {
		c.data = nil
	} else {
		c.data = append(c.data, p...)
	}
	return len(p), nil
}

// eachListing visits each distinct listing of a tree but the empty one, which is never stored.
func eachListing(t tree.Tree, visit func(tree.Listing) error) error {
	seen := map[tree.Digest]bool{tree.Empty: true}
	visitDirectory := func(_ string, e tree.Entry) error {
		if e.Kind != tree.Directory {
			return nil
		}
		if seen[e.Digest] {
			return fs.SkipDir
		}
		seen[e.Digest] = true
		listing, err := t.List(e)
		if err != nil {
			return err
		}
		return visit(listing)
	}
	top, err := t.Top()
	if err != nil || top.Digest == tree.Empty {
		return err
	}
	if err := visitDirectory(".", top); err != nil {
		return err
	}
	return t.Walk(visitDirectory)
}

// KeepFiles stores a few files that are in memory, keyed by path, and returns the name of their archive.
func KeepFiles(tx *store.Tx, orgID string, files map[string][]byte) (string, error) {
	// The name is that of the tar.gz, because the fingerprints of earlier applies hold it.
	var packed bytes.Buffer
	if err := archive.PackFiles(&packed, files); err != nil {
		return "", err
	}
	t, err := tree.FromFiles(files)
	if err != nil {
		return "", err
	}
	u := &Upload{Archive: Archive{OrgID: orgID, Name: archive.Digest(packed.Bytes()), Root: t.Root}, pending: batch{}}
	add := func(object []byte) { u.pending[tx.Object(orgID, tree.Sum(object)).Name] = object }
	for _, content := range files {
		add(content)
	}
	err = eachListing(t, func(listing tree.Listing) error {
		add(listing.Encode())
		return nil
	})
	if err != nil {
		return "", err
	}
	return u.Name, u.Keep(tx)
}

// Restore gives the tree of one archive the name of another too, if that other has been deleted.
func Restore(tx *store.Tx, orgID, deleted, same string) (restored bool, err error) {
	exists, err := tx.HasBlob(blob.Archive(orgID, deleted))
	if err != nil || exists {
		return false, err
	}
	found, err := Find(tx, orgID, same)
	if err != nil {
		return false, err
	}
	u := &Upload{Archive: Archive{OrgID: orgID, Name: deleted, Root: found.Root}, borrowsFrom: []Archive{found}}
	return true, u.Keep(tx)
}
