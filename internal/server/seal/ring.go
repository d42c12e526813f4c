package seal

import (
	"crypto/hmac"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"

	"furrow/internal/atomicfile"
	"furrow/internal/core/plaintext"
)

// Ring is the keys of a key file, oldest first. The database says which of them seals.
type Ring struct {
	path string
	mu   sync.RWMutex
	keys []*Key
}

// NewRing returns a ring that has no file.
func NewRing(keys ...*Key) *Ring { return &Ring{keys: keys} }

// LoadRing reads a key file. With create, it makes one if there is none.
func LoadRing(path string, create bool) (*Ring, error) {
	keys, err := readKeys(path)
	if errors.Is(err, fs.ErrNotExist) && create {
		key, line := generate()
		keys = []*Key{key}
		err = atomicfile.Write(path, []byte(line), 0o600)
	}
	if err != nil {
		return nil, err
	}
	return &Ring{path: path, keys: keys}, nil
}

func generate() (key *Key, line string) {
	var secret [32]byte
	rand.Read(secret[:])
	key = NewKey(secret)
	return key, "# key " + key.ID() + "\n" + hex.EncodeToString(secret[:]) + "\n"
}

func readKeys(path string) ([]*Key, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("read the encryption key: %w", err)
	}
	const form = "a key is 64 hex digits on a line of its own, as from `openssl rand -hex 32`"
	text, _ := plaintext.Decode(data) // A comment may be in any encoding.
	var keys []*Key
	for i, line := range strings.Split(text, "\n") {
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' {
			continue
		}
		secret, err := hex.DecodeString(line)
		if err != nil || len(secret) != 32 {
			return nil, fmt.Errorf("%s:%d is not a key; %s", path, i+1, form)
		}
		keys = append(keys, NewKey([32]byte(secret)))
	}
	if len(keys) == 0 {
		return nil, fmt.Errorf("%s holds no key; %s", path, form)
	}
	return keys, nil
}

// Add makes a new key, and appends it to the ring's file.
func (r *Ring) Add() (*Key, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	key, line := generate()
	// Appending keeps the file's owner, mode and links, and cannot cost it a key.
	file, err := os.OpenFile(r.path, os.O_RDWR|os.O_APPEND, 0)
	if err != nil {
		return nil, fmt.Errorf("add a key: %w", err)
	}
	start := make([]byte, 2)
	if _, err = file.ReadAt(start, 0); err == nil {
		_, err = file.Write(plaintext.EncodeLike(start, "\n"+line))
	}
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return nil, fmt.Errorf("add a key to %s: %w", r.path, err)
	}
	r.keys = append(r.keys, key)
	return key, nil
}

// Keys returns the keys, oldest first.
func (r *Ring) Keys() []*Key {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.keys
}

// Newest returns the last key of the file.
func (r *Ring) Newest() *Key {
	keys := r.Keys()
	return keys[len(keys)-1]
}

// MissingKeyError means that a ring lacks a key.
type MissingKeyError struct {
	ID   string
	ring *Ring
}

func (e *MissingKeyError) Error() string {
	var ids []string
	for _, key := range e.ring.Keys() {
		ids = append(ids, key.ID())
	}
	return fmt.Sprintf("encrypted with key %s, not %s; name the file that holds that key with --key-file",
		e.ID, strings.Join(ids, " or "))
}

// Find returns the key with an ID. For one that it does not know it reads its file again,
// so that a running server can follow a rotation.
func (r *Ring) Find(id string) (*Key, error) {
	named := func(k *Key) bool { return k.ID() == id }
	keys := r.Keys()
	if !slices.ContainsFunc(keys, named) && r.path != "" {
		if fresh, err := readKeys(r.path); err == nil && slices.ContainsFunc(fresh, named) {
			r.mu.Lock()
			r.keys = fresh
			keys = fresh
			r.mu.Unlock()
		}
	}
	if i := slices.IndexFunc(keys, named); i >= 0 {
		return keys[i], nil
	}
	return nil, &MissingKeyError{ID: id, ring: r}
}

// Open opens a value with whichever key sealed it.
func (r *Ring) Open(label string, sealed []byte) ([]byte, error) {
	if len(sealed) < headerSize {
		return nil, fmt.Errorf("%s is cut short", label)
	}
	key, err := r.Find(hex.EncodeToString(sealed[1:headerSize]))
	if err != nil {
		return nil, fmt.Errorf("%s is %w", label, err)
	}
	return key.Open(label, sealed)
}

// Signed reports whether any of the keys made the digest, so that a rotation breaks no URL in use.
func (r *Ring) Signed(digest, purpose string, data []byte) bool {
	return slices.ContainsFunc(r.Keys(), func(k *Key) bool {
		return hmac.Equal([]byte(digest), []byte(k.Digest(purpose, data)))
	})
}
