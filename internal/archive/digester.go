package archive

import (
	"crypto/sha256"
	"encoding/hex"
	"hash"
)

// Digester is a writer that computes the Digest of content which is too large to have in memory.
type Digester struct{ hash.Hash }

// NewDigester returns a Digester to which nothing has been written.
func NewDigester() Digester { return Digester{sha256.New()} }

// Digest names what has been written.
func (d Digester) Digest() string { return "sha256:" + hex.EncodeToString(d.Sum(nil)) }
