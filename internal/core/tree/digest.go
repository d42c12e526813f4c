package tree

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"strings"
)

// Digest names an object: it is the SHA-256 of a file's content, or of a listing's encoding.
// Its text is hexadecimal, and is empty for the zero Digest.
type Digest [sha256.Size]byte

// Sum returns the digest of an object that is in memory.
func Sum(object []byte) Digest { return sha256.Sum256(object) }

// SumOf reads an object to its end, and returns its digest and size.
func SumOf(object io.Reader) (Digest, int64, error) {
	hash := sha256.New()
	size, err := io.Copy(hash, object)
	return Digest(hash.Sum(nil)), size, err
}

// ParseDigest reads what String wrote.
func ParseDigest(text string) (Digest, error) {
	if text == "" {
		return Digest{}, nil
	}
	raw, err := hex.DecodeString(text)
	if err != nil || len(raw) != sha256.Size || text != strings.ToLower(text) {
		return Digest{}, fmt.Errorf("%.80q is not a digest of 64 lower-case hexadecimal digits", text)
	}
	return Digest(raw), nil
}

// IsZero reports whether the digest names nothing.
func (d Digest) IsZero() bool { return d == Digest{} }

func (d Digest) String() string {
	if d.IsZero() {
		return ""
	}
	return hex.EncodeToString(d[:])
}

// MarshalText implements encoding.TextMarshaler.
func (d Digest) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Digest) UnmarshalText(text []byte) (err error) {
	*d, err = ParseDigest(string(text))
	return err
}
