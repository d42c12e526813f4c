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
	"furrow/internal/server/blob"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// Send refuses any object that is not in the archive, and returns the function that writes the stream of them.
func (a Archive) Send(ctx context.Context, env *usecase.Env, want []tree.Digest) (func(io.Writer) error, error) {
	unproven := map[tree.Digest]bool{}
	for _, d := range want {
		unproven[d] = true
	}
	download := download{objects: detachedObjects{ctx, env, a.OrgID}, want: want, sizes: map[tree.Digest]int64{}}
	err := search(ctx, env, []Archive{a}, func(e tree.Entry) bool {
		if e.Kind.IsFile() && unproven[e.Digest] {
			download.sizes[e.Digest] = e.Size
		}
		if e.Kind != tree.Link {
			delete(unproven, e.Digest)
		}
		return len(unproven) == 0
	})
	if err != nil {
		return nil, err
	}
	for d := range unproven {
		return nil, fault.New(fault.NotFound, "object %s is not in the job's tree", d)
	}
	return func(w io.Writer) error { return protocol.WriteFrames(w, download.produce) }, nil
}

// download is the objects that a job has asked for, and may have.
type download struct {
	objects detachedObjects
	want    []tree.Digest
	// sizes are those of the files.
	sizes map[tree.Digest]int64
}

func (d download) produce(send func(protocol.Frame) error) error {
	for rest := d.want; len(rest) > 0; {
		n := 0
		for size := int64(0); n < min(len(rest), batchObjects) && size < batchBytes; n++ {
			size += d.sizes[rest[n]]
		}
		err := d.objects.send(rest[:n], send)
		if store.IsDamage(err) {
			message := strings.NewReader(fault.Message(err))
			return send(protocol.Frame{Kind: protocol.FailureFrame, Size: message.Size(), Content: message})
		}
		if err != nil {
			return err
		}
		rest = rest[n:]
	}
	return send(protocol.Frame{Kind: protocol.EndFrame})
}

// send reads the small objects of a batch together, since a round trip to the database costs more than a small file.
func (o detachedObjects) send(digests []tree.Digest, send func(protocol.Frame) error) error {
	var small map[tree.Digest][]byte
	err := o.env.Store.ReadCommitted(o.ctx, func(tx *store.Tx) (err error) {
		small, err = tx.InlineObjects(o.orgID, digests)
		return err
	})
	if err != nil {
		return fmt.Errorf("read the objects: %w", err)
	}
	small[tree.Empty] = tree.Listing{}.Encode()
	for _, d := range digests {
		data, atHand := small[d]
		content := blob.SizedReader(bytes.NewReader(data))
		if !atHand {
			content, err = o.open(d)
			if err != nil {
				return err
			}
		}
		err = send(protocol.Frame{Kind: protocol.ObjectFrame, Digest: d, Size: content.Size(), Content: content})
		if err != nil {
			return err
		}
	}
	return nil
}

// open finds any damage before the object's frame begins.
func (o detachedObjects) open(d tree.Digest) (blob.SizedReader, error) {
	content, err := o.content(d)
	if err != nil {
		return nil, err
	}
	return blob.Open(o.ctx, o.env, content)
}

// Tarball returns the archive as a tar.gz, which can be read until ctx ends. A large one is packed twice, first only
// to learn its size and to find any damage before a byte has been sent.
func (a Archive) Tarball(ctx context.Context, env *usecase.Env) (blob.SizedReader, error) {
	if len(a.original) > 0 {
		return bytes.NewReader(a.original), nil
	}
	t := a.detached(ctx, env)
	var trial smallCopy
	if err := archive.PackTree(&trial, t); err != nil {
		return nil, err
	}
	if trial.data != nil {
		return bytes.NewReader(trial.data), nil
	}
	r, w := io.Pipe()
	go func() {
		stop := context.AfterFunc(ctx, func() { w.CloseWithError(ctx.Err()) })
		defer stop()
		w.CloseWithError(archive.PackTree(w, t))
	}()
	return tarball{r, trial.size}, nil
}

type tarball struct {
	io.Reader
	size int64
}

func (t tarball) Size() int64 { return t.size }
