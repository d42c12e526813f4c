package store

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"furrow/internal/core/ident"
)

// Content is the bytes of a blob. Small content is held here, and stored in the blob's own row. Large content is a
// series of chunks, each sealed under the content's random ID and its own position. The blob's row is sealed under
// that ID too, and records how many chunks there are, so no chunk can be moved, swapped or dropped unnoticed.
type Content struct {
	inline []byte
	// id is "" for inline content.
	id           string
	chunks, size int64
	// blob is zero for content that has not been read through a blob.
	blob Blob
}

// manifest is what the row of a chunked blob holds.
type manifest struct {
	Chunks int64 `json:"chunks"`
	Size   int64 `json:"size"`
}

// ErrContentGone means that a blob was deleted or replaced while it was read, or that an upload was given up.
var ErrContentGone = errors.New("the content was deleted while it was in use")

// InlineContent returns content that needs no chunks.
func InlineContent(data []byte) Content { return Content{inline: data, size: int64(len(data))} }

// Chunked reports whether the content is in chunks.
func (c Content) Chunked() bool { return c.id != "" }

// Chunks returns the number of chunks.
func (c Content) Chunks() int64 { return c.chunks }

// Inline returns the bytes of content that is not chunked.
func (c Content) Inline() []byte { return c.inline }

// Size returns the number of bytes.
func (c Content) Size() int64 { return c.size }

func blobChunkLabel(contentID string, seq int64) string { return fmt.Sprintf("%s@%d", contentID, seq) }

func (tx *Tx) openBlobRow(b Blob, contentID string, sealed []byte) (Content, error) {
	data, err := tx.open(b.rowLabel(contentID), sealed)
	if IsDamage(err) {
		return Content{}, &DamageError{Label: b.Label()}
	}
	if err != nil || contentID == "" {
		return InlineContent(data), err
	}
	var m manifest
	if err := json.Unmarshal(data, &m); err != nil {
		return Content{}, fmt.Errorf("decode the list of chunks: %w", err)
	}
	return Content{id: contentID, chunks: m.Chunks, size: m.Size, blob: b}, nil
}

// BeginContent creates chunked content that is empty, and belongs to no blob yet.
func (tx *Tx) BeginContent(now time.Time) (Content, error) {
	c := Content{id: ident.New("blob")}
	return c, tx.exec(`INSERT INTO blob_contents (id, written_at) VALUES ($1, $2)`, c.id, now.UnixMilli())
}

// AppendChunk stores one more chunk, and returns the content as it is once the transaction has committed.
func (tx *Tx) AppendChunk(c Content, data []byte, now time.Time) (Content, error) {
	const touch = `UPDATE blob_contents SET written_at = $2 WHERE id = $1 RETURNING id`
	touched, err := column[string](tx, touch, c.id, now.UnixMilli())
	if err != nil {
		return c, err
	}
	if len(touched) == 0 {
		return c, ErrContentGone
	}
	seq := c.chunks
	sealed, err := tx.seal(blobChunkLabel(c.id, seq), data)
	if err != nil {
		return c, err
	}
	c.chunks++
	c.size += int64(len(data))
	return c, tx.exec(`INSERT INTO blob_chunks (content_id, seq, data) VALUES ($1, $2, $3)`, c.id, seq, sealed)
}

// PutContent makes new content that of a blob, in place of any that the blob had.
func (tx *Tx) PutContent(b Blob, c Content, now time.Time) error {
	if !c.Chunked() {
		return tx.PutBlob(b, c.inline)
	}
	encoded, err := json.Marshal(manifest{Chunks: c.chunks, Size: c.size})
	if err != nil {
		return fmt.Errorf("encode the list of chunks: %w", err)
	}
	if err := tx.putBlobRow(b, c.id, encoded); err != nil {
		return err
	}
	if err := tx.DeleteChunksOf(b); err != nil {
		return err
	}
	// The chunks are counted because a failover may have lost some that had been committed.
	const attach = `UPDATE blob_contents SET owner_id = $2, name = $3, written_at = $4
		WHERE id = $1 AND owner_id IS NULL AND (SELECT COUNT(*) FROM blob_chunks WHERE content_id = $1) = $5
		RETURNING id`
	attached, err := column[string](tx, attach, c.id, b.Owner, b.Name, now.UnixMilli(), c.chunks)
	if err == nil && len(attached) == 0 {
		return ErrContentGone
	}
	return err
}

// DeleteChunksOf deletes the chunks that a blob had before it was given other content.
func (tx *Tx) DeleteChunksOf(b Blob) error {
	return tx.exec(`DELETE FROM blob_contents WHERE owner_id = $1 AND name = $2`, b.Owner, b.Name)
}

// DiscardContent deletes chunked content, unless it has become a blob's.
func (tx *Tx) DiscardContent(c Content) error {
	return tx.exec(`DELETE FROM blob_contents WHERE id = $1 AND owner_id IS NULL`, c.id)
}

// strayContent selects the content that no blob has, and that has not been written to since $1.
const strayContent = `written_at <= $1 AND NOT EXISTS (SELECT 1 FROM blobs b
	WHERE b.owner_id = blob_contents.owner_id AND b.name = blob_contents.name AND b.content_id = blob_contents.id)`

// StrayContent lists the IDs of the content that no blob has, and that has not been written to since a time.
func (tx *Tx) StrayContent(since time.Time) ([]string, error) {
	return column[string](tx, `SELECT id FROM blob_contents WHERE `+strayContent, since.UnixMilli())
}

// DeleteStrayContent deletes content that StrayContent has listed, unless it has come into use meanwhile.
func (tx *Tx) DeleteStrayContent(id string, since time.Time) error {
	return tx.exec(`DELETE FROM blob_contents WHERE id = $2 AND `+strayContent, since.UnixMilli(), id)
}

// Chunk reads a chunk. One that is missing or does not match its seal is reported as damage of the blob.
func (tx *Tx) Chunk(c Content, seq int64) ([]byte, error) {
	const query = `SELECT data FROM blob_chunks WHERE content_id = $1 AND seq = $2`
	sealed, err := first(column[[]byte](tx, query, c.id, seq))
	if errors.Is(err, ErrNotFound) {
		return nil, tx.explainMissingChunk(c)
	}
	if err != nil {
		return nil, err
	}
	data, err := tx.open(blobChunkLabel(c.id, seq), sealed)
	if IsDamage(err) && c.blob != (Blob{}) {
		return nil, &DamageError{Label: c.blob.Label()}
	}
	return data, err
}

// explainMissingChunk tells damage from a blob that was deleted or replaced after its row had been read.
func (tx *Tx) explainMissingChunk(c Content) error {
	const query = `SELECT name FROM blobs WHERE owner_id = $1 AND name = $2 AND content_id = $3`
	names, err := column[string](tx, query, c.blob.Owner, c.blob.Name, c.id)
	if err != nil {
		return err
	}
	if len(names) == 0 {
		return ErrContentGone
	}
	return &DamageError{Label: c.blob.Label()}
}

// CopyContent writes all of the content to w, one chunk at a time. The transaction stays open meanwhile,
// so w must not wait for a client.
func (tx *Tx) CopyContent(w io.Writer, c Content) error {
	write := func(data []byte) error {
		if _, err := w.Write(data); err != nil {
			return fmt.Errorf("copy the content: %w", err)
		}
		return nil
	}
	if !c.Chunked() {
		return write(c.inline)
	}
	for seq := range c.chunks {
		data, err := tx.Chunk(c, seq)
		if err != nil {
			return err
		}
		if err := write(data); err != nil {
			return err
		}
	}
	return nil
}
