package plugin

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"furrow/internal/atomicfile"
)

// Memory is a directory of what is known about provider binaries. Any number of processes may use
// one at once. What cannot be written there only costs time.
//
//	key              see KeyedHash
//	digests/FILE     the digest of one version of a file
//	DIGEST/facts     see Facts
//	DIGEST/NAME      see Keep
type Memory string

// MemoryIn returns the memory of the worker with this data directory.
func MemoryIn(dataDir string) Memory { return Memory(filepath.Join(dataDir, "providers", "binaries")) }

// Facts are what must be known of a binary before it is started.
type Facts struct {
	Protocol Protocol `json:"protocol"`
	// SchemaOptional is false if each process must get a GetSchema before any other call.
	SchemaOptional bool `json:"schemaOptional"`
}

// clockTick is longer than the step of any file system's clock. A file that is younger could
// change again and keep its time.
const clockTick = 2 * time.Second

// Digest returns the SHA-256 of a file, in hexadecimal. It reads each version of the file only once.
func (m Memory) Digest(path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return "", err
	}
	name := fmt.Sprintf("%x", sha256.Sum256([]byte(path+"\x00"+Version(info))))
	if known := m.Recall("digests", name); len(known) == 2*sha256.Size {
		return string(known), nil
	}
	settled := info.Mode()&0o222 == 0 || time.Since(info.ModTime()) > clockTick
	sum := sha256.New()
	if _, err := io.Copy(sum, f); err != nil {
		return "", fmt.Errorf("hash the provider's program: %w", err)
	}
	digest := hex.EncodeToString(sum.Sum(nil))
	if settled {
		m.Keep("digests", name, []byte(digest))
	}
	return digest, nil
}

// Version returns a text that changes when a file is rewritten or replaced.
func Version(info fs.FileInfo) string {
	stat := info.Sys().(*syscall.Stat_t)
	return fmt.Sprint(info.Size(), info.ModTime().UnixNano(), changed(stat), stat.Dev, stat.Ino)
}

// Facts returns the facts of the binary with this digest, if they are known.
func (m Memory) Facts(digest string) (Facts, bool) {
	var f Facts
	err := json.Unmarshal(m.Recall(digest, "facts"), &f)
	return f, err == nil && (f.Protocol == 5 || f.Protocol == 6)
}

// KeepFacts remembers the facts of the binary with this digest.
func (m Memory) KeepFacts(digest string, f Facts) {
	if data, err := json.Marshal(f); err == nil {
		m.Keep(digest, "facts", data)
	}
}

// Keep remembers something about the binary with this digest.
func (m Memory) Keep(digest, name string, data []byte) {
	if dir := filepath.Join(string(m), digest); os.MkdirAll(dir, 0o700) == nil {
		// Synced, because a file that a loss of power has cut short could pass for a whole one.
		_ = atomicfile.Write(filepath.Join(dir, name), data, 0o600)
	}
}

// Recall returns what Keep was given, or nil.
func (m Memory) Recall(digest, name string) []byte {
	data, err := os.ReadFile(filepath.Join(string(m), digest, name))
	if err != nil {
		return nil
	}
	return data
}

// KeyedHash returns a hash of parts that says nothing about them to anyone who lacks this memory's key.
func (m Memory) KeyedHash(parts ...[]byte) ([]byte, error) {
	path := filepath.Join(string(m), "key")
	key, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		// If two processes make a key at once, one is overwritten. What was stored under that key is only a cache miss.
		key = []byte(rand.Text())
		err = errors.Join(os.MkdirAll(string(m), 0o700), atomicfile.Write(path, key, 0o600))
	}
	if err != nil {
		return nil, err
	}
	sum := hmac.New(sha256.New, key)
	for _, part := range parts {
		fmt.Fprintf(sum, "%d:%s", len(part), part)
	}
	return sum.Sum(nil), nil
}
