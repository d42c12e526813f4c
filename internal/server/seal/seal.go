// Package seal encrypts what the server stores, and signs what it hands out.
package seal

import (
	"bytes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"sync"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/crypto/chacha20poly1305"
)

// A sealed value is a format byte, the key's ID, a nonce, and the ciphertext.
const (
	formatPlain byte = 1
	formatZstd  byte = 2
	idSize           = 4
	headerSize       = 1 + idSize
	// Overhead is the size of an empty value, once sealed.
	Overhead = headerSize + chacha20poly1305.NonceSizeX + chacha20poly1305.Overhead
	// Compressing less than this saves nothing.
	minCompressed = 1024
)

// Key is a secret of the server's, from which the keys that encrypt and sign are derived.
type Key struct {
	id     []byte
	aead   cipher.AEAD
	macKey DigestKey
}

// NewKey derives a Key from 32 secret bytes.
func NewKey(secret [32]byte) *Key {
	derive := func(purpose string) []byte { return mac(secret[:], purpose, nil) }
	// Random nonces are safe at any volume with XChaCha's 192 bits. The key's size is right.
	aead, _ := chacha20poly1305.NewX(derive("encryption"))
	return &Key{id: derive("id")[:idSize], aead: aead, macKey: derive("mac")}
}

// ID names the key without revealing it.
func (k *Key) ID() string { return hex.EncodeToString(k.id) }

// Pools let an idle server give the codecs' buffers back. Their options are valid, so neither fails.
var (
	encoders = sync.Pool{New: func() any {
		e, _ := zstd.NewWriter(
			nil, zstd.WithEncoderConcurrency(1), zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(1<<20),
			zstd.WithLowerEncoderMem(true),
		)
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
		format = formatZstd
		data = encoder.EncodeAll(data, nil)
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
		data, err = decoder.DecodeAll(data, nil)
		if err != nil {
			return nil, fmt.Errorf("decompress %s: %w", label, err)
		}
	}
	return data, nil
}

// Digest signs data. The signature is good for as long as the key is.
func (k *Key) Digest(purpose string, data []byte) string { return k.macKey.Digest(purpose, data) }

// DigestKey returns the part of the key that signs.
func (k *Key) DigestKey() DigestKey { return k.macKey }

// DigestKey makes keyed hashes, from which the secrets in them cannot be guessed.
type DigestKey []byte

// Digest returns a keyed hash.
func (k DigestKey) Digest(purpose string, data []byte) string {
	return hex.EncodeToString(mac(k, purpose, data)[:20])
}

func mac(key []byte, purpose string, data []byte) []byte {
	h := hmac.New(sha256.New, key)
	h.Write([]byte(purpose + "\x00"))
	h.Write(data)
	return h.Sum(nil)
}
