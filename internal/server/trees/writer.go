package trees

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"slices"

	"furrow/internal/core/tree"
	"furrow/internal/server/blob"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// A batch of small objects is one transaction.
const (
	batchObjects = 1000
	batchBytes   = 2 << 20
)

// batch is small objects that are not stored yet, by name.
type batch map[string][]byte

// store writes those that the organization lacks. The order is fixed, so that two uploads do not deadlock.
func (b batch) store(tx *store.Tx, orgID string) error {
	missing, err := tx.UseObjects(orgID, slices.Sorted(maps.Keys(b)))
	if err != nil {
		return fmt.Errorf("look for the objects: %w", err)
	}
	for _, name := range missing {
		if err := tx.PutBlob(store.Blob{Owner: orgID, Name: name, Kind: store.ObjectBlob}, b[name]); err != nil {
			return fmt.Errorf("store an object: %w", err)
		}
	}
	return nil
}

// writer stores the objects of one upload as they arrive. The last batch waits for the transaction that names
// the tree, so a small upload is a single transaction, and stores nothing if it is refused.
type writer struct {
	ctx   context.Context
	env   *usecase.Env
	orgID string
	// admit, if set, may refuse the sender in each transaction that stores something.
	admit func(*store.Tx) error

	pending      batch
	pendingBytes int
	// stored are the names of the objects that earlier transactions have written or found.
	stored []string
}

// put reads an object of about that size, and returns its digest.
func (w *writer) put(content io.Reader, size int64) (tree.Digest, error) {
	if size >= blob.ChunkSize {
		return w.putLarge(content)
	}
	data := make([]byte, size)
	if _, err := io.ReadFull(content, data); err != nil {
		return tree.Digest{}, fmt.Errorf("read an object: %w", err)
	}
	d := tree.Sum(data)
	if w.pending == nil {
		w.pending = batch{}
	}
	w.pending[w.env.Store.Object(w.orgID, d).Name] = data
	w.pendingBytes += len(data)
	if len(w.pending) < batchObjects && w.pendingBytes < batchBytes {
		return d, nil
	}
	return d, w.flush()
}

func (w *writer) putListing(listing tree.Listing) error {
	encoded := listing.Encode()
	_, err := w.put(bytes.NewReader(encoded), int64(len(encoded)))
	return err
}

func (w *writer) flush() error {
	if err := w.update(func(tx *store.Tx) error { return w.pending.store(tx, w.orgID) }); err != nil {
		return err
	}
	w.stored = slices.AppendSeq(w.stored, maps.Keys(w.pending))
	w.pending, w.pendingBytes = nil, 0
	return nil
}

// putLarge learns the digest only after it has written the chunks. They are dropped if the object is stored already.
func (w *writer) putLarge(content io.Reader) (d tree.Digest, err error) {
	hash := sha256.New()
	admit := func() error { return w.update(func(*store.Tx) error { return nil }) }
	err = blob.Put(w.ctx, w.env, io.TeeReader(content, hash), admit, func(upload *blob.Upload) error {
		d = tree.Digest(hash.Sum(nil))
		object := w.env.Store.Object(w.orgID, d)
		w.stored = append(w.stored, object.Name)
		return w.update(func(tx *store.Tx) error {
			missing, err := tx.UseObjects(w.orgID, []string{object.Name})
			if err != nil || len(missing) == 0 {
				return err
			}
			return upload.KeepAs(tx, object)
		})
	})
	return d, err
}

func (w *writer) update(write func(*store.Tx) error) error {
	return w.env.Store.Update(w.ctx, func(tx *store.Tx) error {
		// An organization that has been deleted must not be left with objects, which no sweep would find.
		if _, err := tx.Organization(w.orgID); err != nil {
			return fmt.Errorf("find the organization: %w", err)
		}
		if w.admit != nil {
			if err := w.admit(tx); err != nil {
				return err
			}
		}
		return write(tx)
	})
}

func (w *writer) upload(a Archive) *Upload {
	slices.Sort(w.stored)
	a.OrgID = w.orgID
	return &Upload{Archive: a, pending: w.pending, stored: slices.Compact(w.stored)}
}
