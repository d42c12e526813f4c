package blob

import (
	"context"
	"fmt"
	"io"

	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// SizedReader is content whose size is known before it is read.
type SizedReader interface {
	io.Reader
	Size() int64
}

// Reader reads a blob's content, one chunk at a time. It needs no closing.
type Reader struct {
	fetch   func(seq int64) ([]byte, error)
	content store.Content
	// next is the chunk to fetch once unread is used up.
	next   int64
	unread []byte
}

// Open is Read, but first checks every chunk, so that damage is reported as such before any byte has been sent
// to a client.
func Open(ctx context.Context, env *usecase.Env, content store.Content) (*Reader, error) {
	for seq := range content.Chunks() {
		if _, err := readChunk(ctx, env.Store, content, seq); err != nil {
			return nil, err
		}
	}
	return Read(ctx, env, content), nil
}

// Read returns a reader of content that store.Tx.BlobContent has found. It fetches each chunk in a transaction
// of its own, so a slow client delays nobody.
func Read(ctx context.Context, env *usecase.Env, content store.Content) *Reader {
	fetch := func(seq int64) ([]byte, error) { return readChunk(ctx, env.Store, content, seq) }
	return &Reader{fetch: fetch, content: content, unread: content.Inline()}
}

// ReadIn is Read within a transaction, so it must not wait for a client.
func ReadIn(tx *store.Tx, content store.Content) *Reader {
	fetch := func(seq int64) ([]byte, error) { return tx.Chunk(content, seq) }
	return &Reader{fetch: fetch, content: content, unread: content.Inline()}
}

// Size returns the size of the whole content.
func (r *Reader) Size() int64 { return r.content.Size() }

// Read implements io.Reader. It returns io.EOF only after the last chunk.
func (r *Reader) Read(p []byte) (int, error) {
	for len(r.unread) == 0 {
		if r.next == r.content.Chunks() {
			return 0, io.EOF
		}
		chunk, err := r.fetch(r.next)
		if err != nil {
			return 0, err
		}
		r.unread = chunk
		r.next++
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

func readChunk(ctx context.Context, st *store.Store, content store.Content, seq int64) (chunk []byte, err error) {
	err = st.ReadCommitted(ctx, func(tx *store.Tx) (err error) {
		chunk, err = tx.Chunk(content, seq)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("read chunk %d: %w", seq, err)
	}
	return chunk, nil
}
