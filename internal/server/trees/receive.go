package trees

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"strings"

	"furrow/internal/archive"
	"furrow/internal/core/fault"
	"furrow/internal/core/tree"
	"furrow/internal/protocol"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

const workerTreePrefix = "tree:"

// IsFromWorker reports whether an archive's name is that of a tree which a job has put.
func IsFromWorker(name string) bool { return strings.HasPrefix(name, workerTreePrefix) }

// Sender is a job that uploads a tree.
type Sender struct {
	OrgID string
	// Held are the archives whose objects it need not send.
	Held []Archive
	// Admit checks its lease, in each transaction that stores something.
	Admit func(*store.Tx) error
	// Rules are what the tree must keep to. The packed size is that of the stream.
	Rules archive.UnpackOptions
}

// Receive reads the stream that protocol.PrepareTree writes, and stores its objects.
func Receive(ctx context.Context, env *usecase.Env, from Sender, body io.Reader) (*Upload, error) {
	r := &receiver{
		writer:   &writer{ctx: ctx, env: env, orgID: from.OrgID, admit: from.Admit},
		limits:   from.Rules.Limits,
		listings: map[tree.Digest]tree.Listing{},
		files:    map[tree.Digest]int64{},
		stored:   detachedObjects{ctx, env, from.OrgID},
	}
	root, err := protocol.ReadFrames(r.limits.Meter(body), r.receive)
	if err != nil {
		return nil, err
	}
	// The sender's right to each object comes first, since the check of the whole tree reads stored listings.
	if err := r.checkBorrowed(ctx, root, from.Held); err != nil {
		return nil, err
	}
	if err := archive.CheckTree(tree.Tree{Root: root, Objects: r}, from.Rules); err != nil {
		return nil, err
	}
	name := workerTreePrefix + env.Store.Fingerprint("tree of "+from.OrgID, root[:])
	upload := r.writer.upload(Archive{Name: name, Root: root})
	upload.borrowsFrom = from.Held
	return upload, nil
}

// receiver is also the Objects of the tree that it receives.
type receiver struct {
	writer   *writer
	limits   archive.Limits
	listings map[tree.Digest]tree.Listing
	// files has the size of each file that was sent.
	files  map[tree.Digest]int64
	stored detachedObjects
	// What is sent counts against the tree's limits, so that a stream cannot go on for ever.
	fileBytes, listed, frames int64
}

func (r *receiver) Open(d tree.Digest) (io.ReadCloser, error) { return r.stored.Open(d) }

func (r *receiver) Listing(d tree.Digest) (tree.Listing, error) {
	if listing, ok := r.listings[d]; ok {
		return listing, nil
	}
	return r.stored.Listing(d)
}

func (r *receiver) receive(f protocol.Frame) error {
	// The top directory is a frame, but no entry.
	if err := r.limits.CheckTotals(0, r.frames); err != nil {
		return err
	}
	r.frames++
	switch f.Kind {
	case protocol.ListingFrame:
		return r.receiveListing(f)
	case protocol.ObjectFrame:
		if err := r.limits.CheckTotals(max(f.Size, r.fileBytes+f.Size), 0); err != nil {
			return err
		}
		r.fileBytes += f.Size
		r.files[f.Digest] = f.Size
		return r.store(f)
	default:
		return fault.New(fault.Invalid, "the stream has a frame of the unknown kind %q", f.Kind)
	}
}

func (r *receiver) receiveListing(f protocol.Frame) error {
	encoded, err := io.ReadAll(io.LimitReader(f.Content, tree.MaxListing+1))
	if err != nil {
		return fmt.Errorf("read a listing: %w", err)
	}
	listing, err := tree.DecodeListing(encoded)
	if err != nil {
		return fault.New(fault.Invalid, "%v", err)
	}
	r.listed += int64(len(listing))
	if err := r.limits.CheckTotals(0, r.listed); err != nil {
		return err
	}
	r.listings[f.Digest] = listing
	f.Content = bytes.NewReader(encoded)
	return r.store(f)
}

func (r *receiver) store(f protocol.Frame) error {
	d, err := r.writer.put(f.Content, f.Size)
	if err == nil && d != f.Digest {
		return fault.New(fault.Invalid, "the object sent as %s has the digest %s; a file changed meanwhile", f.Digest, d)
	}
	return err
}

// checkBorrowed refuses a tree that has an object which was neither sent nor is in a held archive,
// or that is wrong about the size of a file.
func (r *receiver) checkBorrowed(ctx context.Context, root tree.Digest, held []Archive) error {
	borrowed := map[part]int64{}
	if _, sent := r.listings[root]; !sent {
		borrowed[part{root, true}] = 0
	}
	for _, listing := range r.listings {
		for _, e := range listing {
			if err := r.account(e, borrowed); err != nil {
				return err
			}
		}
	}
	delete(borrowed, part{tree.Empty, true})
	err := search(ctx, r.writer.env, held, func(e tree.Entry) bool {
		if size, ok := borrowed[partOf(e)]; ok && (e.Kind == tree.Directory || size == e.Size) {
			delete(borrowed, partOf(e))
		}
		return len(borrowed) == 0
	})
	if err != nil {
		return err
	}
	for lacked := range borrowed {
		return fault.New(fault.Invalid, "the tree has object %s, which was not sent", lacked.digest)
	}
	return nil
}

// account adds an entry's object to borrowed, unless it was sent.
func (r *receiver) account(e tree.Entry, borrowed map[part]int64) error {
	if _, sent := r.listings[e.Digest]; e.Kind == tree.Directory && !sent {
		borrowed[partOf(e)] = e.Size
	}
	if !e.Kind.IsFile() {
		return nil
	}
	size, known := r.files[e.Digest]
	if !known {
		size, known = borrowed[partOf(e)]
	}
	if !known {
		borrowed[partOf(e)] = e.Size
	} else if size != e.Size {
		return fault.New(fault.Invalid, "the tree is wrong about the size of %q", e.Name)
	}
	return nil
}
