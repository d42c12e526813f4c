package store

import (
	"bytes"
	"encoding/json"
	"fmt"
)

// BlobKind says what decides how long a blob is kept.
type BlobKind string

const (
	// OwnedBlob is kept until it is deleted by name, or with its owner.
	OwnedBlob BlobKind = ""
	// ArchiveBlob names a tree of code. Retention deletes it once nothing uses it.
	ArchiveBlob BlobKind = "tree"
	// ObjectBlob is a file or a listing. It is swept once no archive has it.
	ObjectBlob BlobKind = "object"
	// PackedBlob is an archive as earlier releases stored it, a tar.gz. A server converts it when it starts.
	PackedBlob BlobKind = "archive"
)

// The names of the blobs that are verified or mended in a way of their own.
const (
	BlobState       = "state"
	BlobSummary     = "summary"
	BlobInputs      = "inputs"
	BlobLateSecrets = "late-secrets"
)

// Blob names a large value that belongs to an organization, workspace, run or state version.
type Blob struct {
	Owner, Name string
	Kind        BlobKind
}

// Label is how people name the blob.
func (b Blob) Label() string { return b.Owner + "/" + b.Name }

// rowLabel is what the blob's row is sealed under. It binds a chunked blob to its own chunks.
func (b Blob) rowLabel(contentID string) string {
	if contentID == "" {
		return b.Label()
	}
	return b.Label() + "#" + contentID
}

// PutBlob stores a blob in one row, in place of any with its name.
func (tx *Tx) PutBlob(b Blob, data []byte) error { return tx.putBlobRow(b, "", data) }

func (tx *Tx) putBlobRow(b Blob, contentID string, data []byte) error {
	sealed, err := tx.seal(b.rowLabel(contentID), data)
	if err != nil {
		return err
	}
	const query = `INSERT INTO blobs (owner_id, name, kind, content_id, data) VALUES ($1, $2, $3, $4, $5)
		ON CONFLICT (owner_id, name) DO UPDATE SET kind = $3, content_id = $4, data = excluded.data`
	return tx.exec(query, b.Owner, b.Name, string(b.Kind), contentID, sealed)
}

// BlobContent reads a blob's row, but none of its chunks.
func (tx *Tx) BlobContent(b Blob) (Content, error) {
	content, err := first(collect(tx, func(rows *resultRows) (Content, error) {
		var contentID string
		var sealed []byte
		if err := rows.Scan(&contentID, &sealed); err != nil {
			return Content{}, err
		}
		return tx.openBlobRow(b, contentID, sealed)
	}, `SELECT content_id, data FROM blobs WHERE owner_id = $1 AND name = $2`, b.Owner, b.Name))
	if err != nil {
		return Content{}, fmt.Errorf("read %s: %w", b.Label(), err)
	}
	return content, nil
}

// Blob reads a whole blob into memory.
func (tx *Tx) Blob(b Blob) ([]byte, error) {
	content, err := tx.BlobContent(b)
	if err != nil || !content.Chunked() {
		return content.inline, err
	}
	whole := bytes.NewBuffer(make([]byte, 0, content.size))
	if err := tx.CopyContent(whole, content); err != nil {
		return nil, fmt.Errorf("read %s: %w", b.Label(), err)
	}
	return whole.Bytes(), nil
}

// maxSmallBlob is a size as stored.
const maxSmallBlob = 64 << 10

// SmallBlob is Blob, but does not find a large one.
func (tx *Tx) SmallBlob(b Blob) ([]byte, error) {
	const query = `SELECT data FROM blobs WHERE owner_id = $1 AND name = $2 AND length(data) <= $3 AND content_id = ''`
	sealed, err := first(column[[]byte](tx, query, b.Owner, b.Name, maxSmallBlob))
	if err != nil {
		return nil, err
	}
	return tx.open(b.Label(), sealed)
}

// HasBlob reports whether a blob exists.
func (tx *Tx) HasBlob(b Blob) (bool, error) {
	names, err := column[string](tx, `SELECT name FROM blobs WHERE owner_id = $1 AND name = $2`, b.Owner, b.Name)
	return len(names) > 0, err
}

// DeleteBlob deletes a blob and its chunks, if it exists.
func (tx *Tx) DeleteBlob(b Blob) error {
	return tx.exec(`DELETE FROM blobs WHERE owner_id = $1 AND name = $2`, b.Owner, b.Name)
}

// Value is a blob that holds a T as JSON.
type Value[T any] Blob

// Put stores the value.
func (v Value[T]) Put(tx *Tx, value T) error {
	encoded, err := json.Marshal(value)
	if err != nil {
		return fmt.Errorf("encode %s: %w", Blob(v).Label(), err)
	}
	return tx.PutBlob(Blob(v), encoded)
}

// Get reads the value.
func (v Value[T]) Get(tx *Tx) (value T, err error) {
	encoded, err := tx.Blob(Blob(v))
	if err != nil {
		return value, err
	}
	if err := json.Unmarshal(encoded, &value); err != nil {
		return value, fmt.Errorf("decode %s: %w", Blob(v).Label(), err)
	}
	return value, nil
}
