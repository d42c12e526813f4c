// Package trees stores code by its content.
//
// An archive is a name for a tree, such as run.Inputs.Archive. The name of an upload is the digest of its tar.gz,
// and that of a worker's tree is a keyed hash of its root. A tree is made of objects, each of which an organization
// stores once, however many trees have it. While an archive exists, so do all its objects.
//
// Retention deletes an archive that nothing names. To keep one alive, return it from the Archives method of
// run.Inputs or of workspace.Workspace. Sweep then deletes the objects that no archive has.
package trees

import (
	"context"
	"fmt"
	"io"

	"furrow/internal/core/tree"
	"furrow/internal/server/blob"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// Open returns the tree that an archive names. The tree can be read until tx ends.
// The name "" gives the empty tree, and an archive that has been deleted gives store.ErrNotFound.
func Open(tx *store.Tx, orgID, name string) (tree.Tree, error) {
	if name == "" {
		return tree.Tree{}, nil
	}
	stored, err := Find(tx, orgID, name)
	return tree.Tree{Root: stored.Root, Objects: txObjects{tx, orgID}}, err
}

// Archive is a stored archive.
type Archive struct {
	OrgID, Name string
	Root        tree.Digest
	// original is the tar.gz as it was uploaded, if that was small.
	original []byte
}

// Find reads an archive, and none of its objects.
func Find(tx *store.Tx, orgID, name string) (Archive, error) {
	b := blob.Archive(orgID, name)
	content, err := tx.BlobContent(b)
	if err != nil {
		return Archive{}, err
	}
	return decodeArchive(b, content.Inline())
}

// txObjects reads an organization's objects in the transaction that it is given.
type txObjects struct {
	tx    *store.Tx
	orgID string
}

func (o txObjects) Listing(d tree.Digest) (tree.Listing, error) { return o.tx.Listing(o.orgID, d) }

func (o txObjects) Open(d tree.Digest) (io.ReadCloser, error) {
	content, err := o.tx.ObjectContent(o.orgID, d)
	if err != nil {
		return nil, err
	}
	return io.NopCloser(blob.ReadIn(o.tx, content)), nil
}

// detachedObjects reads each object in a transaction of its own, so that a slow client delays nobody.
// It must not be used within another transaction.
type detachedObjects struct {
	ctx   context.Context
	env   *usecase.Env
	orgID string
}

func (a Archive) detached(ctx context.Context, env *usecase.Env) tree.Tree {
	return tree.Tree{Root: a.Root, Objects: detachedObjects{ctx, env, a.OrgID}}
}

func (o detachedObjects) Listing(d tree.Digest) (listing tree.Listing, err error) {
	if cached, ok := o.env.Store.CachedListing(o.orgID, d); ok {
		return cached, nil
	}
	err = o.env.Store.ReadCommitted(o.ctx, func(tx *store.Tx) error {
		listing, err = tx.Listing(o.orgID, d)
		return err
	})
	return listing, err
}

func (o detachedObjects) Open(d tree.Digest) (io.ReadCloser, error) {
	content, err := o.content(d)
	if err != nil {
		return nil, err
	}
	return io.NopCloser(blob.Read(o.ctx, o.env, content)), nil
}

func (o detachedObjects) content(d tree.Digest) (content store.Content, err error) {
	err = o.env.Store.ReadCommitted(o.ctx, func(tx *store.Tx) error {
		content, err = tx.ObjectContent(o.orgID, d)
		return err
	})
	if err != nil {
		return content, fmt.Errorf("read an object: %w", err)
	}
	return content, nil
}
