// Package seal encrypts what the server stores, and signs what it hands out.
package seal

import (
	"bytes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"sync"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/crypto/chacha20poly1305"

	"furrow/internal/atomicfile"
)

// A sealed value is a format byte, the key's ID, a nonce, and the ciphertext.
const (
	formatPlain byte = 1
	formatZstd  byte = 2
	idSize           = 4
	headerSize       = 1 + idSize
	// Compressing less than this saves nothing.
	minCompressed = 1024
)

// Key is the server's one secret, from which the others are derived.
type Key struct {
	id     []byte
	aead   cipher.AEAD
	macKey []byte
}

// NewKey derives a Key from 32 secret bytes.
func NewKey(secret [32]byte) *Key {
	derive := func(purpose string) []byte { return mac(secret[:], purpose, nil) }
	// Random nonces are safe at any volume with XChaCha's 192 bits. The key's size is right.
	aead, _ := chacha20poly1305.NewX(derive("encryption"))
	return &Key{id: derive("id")[:idSize], aead: aead, macKey: derive("mac")}
}

// LoadKey reads a key file of 64 hex digits. With create, it makes one if there is none.
func LoadKey(path string, create bool) (*Key, error) {
	var secret [32]byte
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) && create {
		rand.Read(secret[:])
		return NewKey(secret), atomicfile.Write(path, []byte(hex.EncodeToString(secret[:])+"\n"), 0o600)
	}
	if err != nil {
		return nil, fmt.Errorf("read the encryption key: %w", err)
	}
	decoded, err := hex.DecodeString(strings.TrimSpace(string(text)))
	if err != nil || len(decoded) != len(secret) {
		return nil, fmt.Errorf("%s is not a key: it must hold 64 hex digits, as from `openssl rand -hex 32`", path)
	}
	return NewKey([32]byte(decoded)), nil
}

// ID names the key without revealing it.
func (k *Key) ID() string { return hex.EncodeToString(k.id) }

// Pools let an idle server give the codecs' buffers back. Their options are valid, so neither fails.
var (
	encoders = sync.Pool{New: func() any {
		e, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(1<<20), zstd.WithLowerEncoderMem(true))
		return e
	}}
	decoders = sync.Pool{New: func() any {
		d, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1))
		return d
	}}
)

var gzipMagic = []byte{0x1f, 0x8b}

// Seal compresses and encrypts data. It opens only under the same label, so that a value
// cannot be moved to another row.
func (k *Key) Seal(label string, data []byte) []byte {
	format := formatPlain
	if len(data) >= minCompressed && !bytes.HasPrefix(data, gzipMagic) {
		encoder := encoders.Get().(*zstd.Encoder)
		format, data = formatZstd, encoder.EncodeAll(data, nil)
		encoders.Put(encoder)
	}
	prefix := headerSize + k.aead.NonceSize()
	out := make([]byte, prefix, prefix+len(data)+k.aead.Overhead())
	out[0] = format
	copy(out[1:], k.id)
	rand.Read(out[headerSize:])
	return k.aead.Seal(out, out[headerSize:], data, append([]byte{format}, label...))
}

// Open reverses Seal.
func (k *Key) Open(label string, sealed []byte) ([]byte, error) {
	prefix := headerSize + k.aead.NonceSize()
	if len(sealed) < prefix {
		return nil, fmt.Errorf("%s is cut short", label)
	}
	if id := sealed[1:headerSize]; !bytes.Equal(id, k.id) {
		return nil, fmt.Errorf("%s is sealed with key %x, not %s", label, id, k.ID())
	}
	data, err := k.aead.Open(nil, sealed[headerSize:prefix], sealed[prefix:], append([]byte{sealed[0]}, label...))
	if err != nil {
		return nil, fmt.Errorf("%s is damaged: %w", label, err)
	}
	if sealed[0] == formatZstd {
		decoder := decoders.Get().(*zstd.Decoder)
		defer decoders.Put(decoder)
		return decoder.DecodeAll(data, nil)
	}
	return data, nil
}

// Digest returns a keyed hash. It serves as a signature, and as a fingerprint of secrets
// that cannot be guessed from it.
func (k *Key) Digest(purpose string, data []byte) string {
	return hex.EncodeToString(mac(k.macKey, purpose, data)[:20])
}

func mac(key []byte, purpose string, data []byte) []byte {
	h := hmac.New(sha256.New, key)
	h.Write([]byte(purpose + "\x00"))
	h.Write(data)
	return h.Sum(nil)
}
