package blob

import (
	"bytes"
	"context"
	"fmt"
	"io"

	"furrow/internal/core/fault"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// ChunkSize is how much of a blob is in memory at a time. Content that is smaller is stored in the blob's own row.
const ChunkSize = 1 << 20

// Upload is content that has been received, and is no blob's yet.
type Upload struct {
	env     *usecase.Env
	content store.Content
}

// KeepAs makes the upload the content of a blob, in place of any that the blob had.
func (u *Upload) KeepAs(tx *store.Tx, name store.Blob) error {
	return tx.PutContent(name, u.content, u.env.Now())
}

// Put reads body to its end, and calls keep, which should call KeepAs in a transaction of its own. Whatever is not
// kept is deleted. Each chunk is committed by itself, once it has arrived, so a slow sender delays nobody.
//
// If admit is not nil, it may refuse the sender before the first chunk is stored. Small content is not stored before
// keep is called, so it is spared that check.
func Put(ctx context.Context, env *usecase.Env, body io.Reader, admit func() error, keep func(*Upload) error) error {
	upload := &Upload{env: env}
	defer upload.discard(ctx)
	if err := upload.receive(ctx, body, admit); err != nil {
		return err
	}
	return keep(upload)
}

func (u *Upload) receive(ctx context.Context, body io.Reader, admit func() error) error {
	var chunk bytes.Buffer
	for {
		chunk.Reset()
		// Unlike io.ReadFull, this does not take a body that was cut short for one that has ended.
		n, err := chunk.ReadFrom(io.LimitReader(body, ChunkSize))
		if err != nil {
			return readError(err)
		}
		if n < ChunkSize && !u.content.Chunked() {
			u.content = store.InlineContent(chunk.Bytes())
			return nil
		}
		if n == 0 {
			return nil
		}
		if admit != nil && !u.content.Chunked() {
			if err := admit(); err != nil {
				return err
			}
		}
		if err := u.append(ctx, chunk.Bytes()); err != nil {
			return fmt.Errorf("store chunk %d: %w", u.content.Chunks(), err)
		}
	}
}

// readError leaves a refusal, such as that of a body which is too large, in its own words.
func readError(err error) error {
	if fault.CodeOf(err) != "" {
		return err
	}
	return fmt.Errorf("read the upload: %w", err)
}

func (u *Upload) append(ctx context.Context, chunk []byte) error {
	var grown store.Content
	err := u.env.Store.Update(ctx, func(tx *store.Tx) (err error) {
		grown = u.content
		if !grown.Chunked() {
			grown, err = tx.BeginContent(u.env.Now())
			if err != nil {
				return err
			}
		}
		grown, err = tx.AppendChunk(grown, chunk, u.env.Now())
		return err
	})
	if err == nil {
		u.content = grown
	}
	return err
}

// discard deletes the chunks unless a blob has them. If that fails, Sweep deletes them later.
func (u *Upload) discard(ctx context.Context) {
	if !u.content.Chunked() {
		return
	}
	err := u.env.Store.Update(context.WithoutCancel(ctx), func(tx *store.Tx) error {
		return tx.DiscardContent(u.content)
	})
	if err != nil {
		u.env.Log.Warn("the chunks of an upload could not be deleted yet", "error", err)
	}
}
