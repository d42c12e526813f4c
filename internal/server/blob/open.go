package blob

import (
	"context"
	"fmt"
	"io"

	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// Reader reads a blob's content. It fetches each chunk in a transaction of its own, so a slow client delays nobody,
// and it needs no closing.
type Reader struct {
	ctx     context.Context
	store   *store.Store
	content store.Content
	// next is the chunk to fetch once unread is used up.
	next   int64
	unread []byte
}

// Open returns a reader of content that store.Tx.BlobContent has found. It first checks every chunk, so that damage
// is reported as such before any byte has been sent to a client.
func Open(ctx context.Context, env *usecase.Env, content store.Content) (*Reader, error) {
	for seq := range content.Chunks() {
		if _, err := readChunk(ctx, env.Store, content, seq); err != nil {
			return nil, err
		}
	}
	return newReader(ctx, env, content), nil
}

func newReader(ctx context.Context, env *usecase.Env, content store.Content) *Reader {
	return &Reader{ctx: ctx, store: env.Store, content: content, unread: content.Inline()}
}

// Size returns the size of the whole content.
func (r *Reader) Size() int64 { return r.content.Size() }

// Read implements io.Reader. It returns io.EOF only after the last chunk.
func (r *Reader) Read(p []byte) (int, error) {
	for len(r.unread) == 0 {
		if r.next == r.content.Chunks() {
			return 0, io.EOF
		}
		chunk, err := readChunk(r.ctx, r.store, r.content, r.next)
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
