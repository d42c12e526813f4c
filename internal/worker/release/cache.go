package release

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"furrow/internal/atomicfile"
)

// lock waits for a lock that all users of the cache share. The system frees it if the process dies.
func (c Config) lock(ctx context.Context, name string) (unlock func(), err error) {
	dir := filepath.Join(c.CacheDir, "locks")
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(dir, name))
	if _, err := lock.TryLockContext(ctx, 20*time.Millisecond); err != nil {
		return nil, fmt.Errorf("lock the engine cache: %w", err)
	}
	return func() { _ = lock.Unlock() }, nil
}

// recall reads what remember wrote. A damaged record counts as none.
func recall[T any](path string) (record T, ok bool) {
	data, err := os.ReadFile(path)
	ok = err == nil && json.Unmarshal(data, &record) == nil
	return record, ok
}

// remember replaces a record in one step, so that readers need no lock.
func remember[T any](path string, record T) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	data, err := json.Marshal(record)
	if err != nil {
		return fmt.Errorf("encode %s: %w", path, err)
	}
	return atomicfile.WriteUnsynced(path, data, 0o600)
}

// digest makes a file name of any text.
func digest(s string) string {
	sum := sha256.Sum256([]byte(s))
	return hex.EncodeToString(sum[:16])
}
