package protocol

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"net/http"

	"furrow/internal/core/fault"
	"furrow/internal/core/tree"
)

// Modules is the tree of the remote modules that `init` resolved: put by a plan, and given to later ones.
const Modules Artifact = "modules"

// Objects names parts of a tree. The same bytes could be a listing in one tree and a file in another, and having
// the file says nothing of what it lists, so the two are kept apart.
type Objects struct {
	Listings []tree.Digest `json:"listings,omitempty"`
	Files    []tree.Digest `json:"files,omitempty"`
}

// PutTree stores a tree as one of the job's products. It sends, and opens, only the objects that are not in a tree
// which the job was given. A fetch counts as given the tree of its Known revision.
func (l Lease) PutTree(ctx context.Context, name Artifact, t tree.Tree) error {
	write, err := PrepareTree(t, func(offer Objects) (Objects, error) {
		return call[Objects](ctx, l.client, l.request(http.MethodPost, "/lacking", offer, nil))
	})
	if err != nil {
		return err
	}
	r := l.request(http.MethodPut, "/trees/"+string(name), nil, nil)
	r.stream = write
	return l.client.do(ctx, r)
}

// PrepareTree asks which of a tree's directories the receiver lacks, and then which of the files in those.
// It returns the function that writes the stream of the upload.
func PrepareTree(t tree.Tree, lacking func(Objects) (Objects, error)) (func(io.Writer) error, error) {
	top, err := t.Top()
	if err != nil {
		return nil, err
	}
	directories, offer := map[tree.Digest]tree.Entry{top.Digest: top}, Objects{Listings: []tree.Digest{top.Digest}}
	err = t.Walk(func(_ string, e tree.Entry) error {
		if e.Kind != tree.Directory {
			return nil
		}
		if _, seen := directories[e.Digest]; seen {
			return fs.SkipDir
		}
		directories[e.Digest] = e
		offer.Listings = append(offer.Listings, e.Digest)
		return nil
	})
	if err != nil {
		return nil, err
	}
	lacked, err := lacking(offer)
	if err != nil {
		return nil, err
	}
	upload := treeUpload{root: top.Digest, contents: t.Objects, sizes: map[tree.Digest]int64{}}
	for _, d := range lacked.Listings {
		listing, err := t.List(directories[d])
		if err != nil {
			return nil, err
		}
		upload.add(listing)
	}
	if len(upload.files) > 0 {
		lacked, err = lacking(Objects{Files: upload.files})
		upload.files = lacked.Files
	}
	return upload.write, err
}

type treeUpload struct {
	root     tree.Digest
	contents tree.Contents
	listings []tree.Listing
	files    []tree.Digest
	sizes    map[tree.Digest]int64
}

func (u *treeUpload) add(listing tree.Listing) {
	u.listings = append(u.listings, listing)
	for _, e := range listing {
		if _, seen := u.sizes[e.Digest]; e.Kind.IsFile() && !seen {
			u.sizes[e.Digest] = e.Size
			u.files = append(u.files, e.Digest)
		}
	}
}

func (u *treeUpload) write(w io.Writer) error {
	return WriteFrames(w, func(send func(Frame) error) error {
		for _, listing := range u.listings {
			encoded := listing.Encode()
			f := Frame{Kind: ListingFrame, Digest: tree.Sum(encoded), Size: int64(len(encoded))}
			f.Content = bytes.NewReader(encoded)
			if err := send(f); err != nil {
				return err
			}
		}
		for _, d := range u.files {
			content, err := u.contents.Open(d)
			if err != nil {
				return fmt.Errorf("open object %s: %w", d, err)
			}
			err = send(Frame{Kind: ObjectFrame, Digest: d, Size: u.sizes[d], Content: content})
			content.Close()
			if err != nil {
				return err
			}
		}
		return send(Frame{Kind: EndFrame, Digest: u.root})
	})
}

// GetObjects streams files or encoded listings of one of the job's Trees, in one request. The server refuses a digest
// that is not in that tree. receive is called in the order of want, and checks the content against its digest.
func (l Lease) GetObjects(
	ctx context.Context, name Artifact, want []tree.Digest, receive func(tree.Digest, io.Reader) error,
) error {
	if len(want) == 0 {
		return nil
	}
	body, err := l.client.open(ctx, l.request(http.MethodPost, "/trees/"+string(name)+"/objects", want, nil))
	if err != nil {
		return err
	}
	defer body.Close()
	_, err = ReadFrames(body, func(f Frame) error {
		if len(want) == 0 || f.Digest != want[0] {
			return fault.New(fault.Invalid, "the server sent object %s, which was not asked for", f.Digest)
		}
		want = want[1:]
		return receive(f.Digest, f.Content)
	})
	if err != nil {
		return err
	}
	if len(want) > 0 {
		return fault.New(fault.Invalid, "the server did not send object %s", want[0])
	}
	// Reading to the end lets the connection be used again.
	_, _ = io.Copy(io.Discard, body)
	return nil
}
