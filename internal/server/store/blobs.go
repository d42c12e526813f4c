package store

import (
	"encoding/json"
	"fmt"
)

// Blob names a large value that belongs to an organization, workspace, run or state version.
type Blob struct {
	Owner, Name string
}

func (b Blob) label() string { return b.Owner + "/" + b.Name }

// PutBlob stores a blob, in place of any with its name.
func (tx *Tx) PutBlob(b Blob, data []byte) error {
	sealed, err := tx.seal(b.label(), data)
	if err != nil {
		return err
	}
	return tx.exec(`INSERT INTO blobs (owner_id, name, data) VALUES ($1, $2, $3) ON CONFLICT (owner_id, `+
		`name) DO UPDATE SET data = excluded.data`,
		b.Owner, b.Name, sealed)
}

// Blob reads a blob.
func (tx *Tx) Blob(b Blob) ([]byte, error) {
	sealed, err := first(column[[]byte](tx, `SELECT data FROM blobs WHERE owner_id = $1 AND name = $2`, b.Owner, b.Name))
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", b.label(), err)
	}
	return tx.open(b.label(), sealed)
}

// maxSmallBlob is a size as stored.
const maxSmallBlob = 64 << 10

// SmallBlob is Blob, but does not find a large one.
func (tx *Tx) SmallBlob(b Blob) ([]byte, error) {
	sealed, err := first(column[[]byte](tx,
		`SELECT data FROM blobs WHERE owner_id = $1 AND name = $2 AND length(data) <= $3`, b.Owner, b.Name, maxSmallBlob))
	if err != nil {
		return nil, err
	}
	return tx.open(b.label(), sealed)
}

// HasBlob reports whether a blob exists.
func (tx *Tx) HasBlob(b Blob) (bool, error) {
	names, err := column[string](tx, `SELECT name FROM blobs WHERE owner_id = $1 AND name = $2`, b.Owner, b.Name)
	return len(names) > 0, err
}

// DeleteBlob deletes a blob, if it exists.
func (tx *Tx) DeleteBlob(b Blob) error {
	return tx.exec(`DELETE FROM blobs WHERE owner_id = $1 AND name = $2`, b.Owner, b.Name)
}

// Value is a blob that holds a T as JSON.
type Value[T any] Blob

// Put stores the value.
func (v Value[T]) Put(tx *Tx, value T) error {
	encoded, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return tx.PutBlob(Blob(v), encoded)
}

// Get reads the value.
func (v Value[T]) Get(tx *Tx) (value T, err error) {
	encoded, err := tx.Blob(Blob(v))
	if err == nil {
		err = json.Unmarshal(encoded, &value)
	}
	return value, err
}
