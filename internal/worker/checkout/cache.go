package checkout

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"furrow/internal/core/tree"
)

// errNotCached means that an object is absent, or was damaged and has been deleted.
var errNotCached = errors.New("the object is not in the cache")

// cache is a directory with a file for each object. A file's time is that of its last use.
// Nothing is synced, because each object is checked against its digest whenever it is read.
type cache struct {
	dir   string
	limit int64
	// used is never less than what the files count for. It is exact after a shrink.
	used atomic.Int64

	// mu is held during a shrink.
	mu sync.Mutex
	// holds are the times at which the downloads under way began.
	holds []time.Time
}

func newCache(dir string, limit int64) *cache {
	c := &cache{dir: dir, limit: limit}
	c.used.Store(limit + 1)
	return c
}

// hold keeps all that is stored from now on, whatever the limit, until release is called.
func (c *cache) hold() (release func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	began := time.Now()
	c.holds = append(c.holds, began)
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		at := slices.Index(c.holds, began)
		c.holds = slices.Delete(c.holds, at, at+1)
	}
}

var buffers = sync.Pool{New: func() any { return new([32 << 10]byte) }}

// copyHashing copies content, and returns its digest and size.
func copyHashing(into io.Writer, content io.Reader) (tree.Digest, int64, error) {
	buffer := buffers.Get().(*[32 << 10]byte)
	defer buffers.Put(buffer)
	hash := sha256.New()
	size, err := io.CopyBuffer(into, io.TeeReader(content, hash), buffer[:])
	return tree.Digest(hash.Sum(nil)), size, err
}

// plainWriter hides a file's ReadFrom, which would make a buffer of its own for each copy.
type plainWriter struct{ io.Writer }

func (c *cache) put(name string, digest tree.Digest, content io.Reader) error {
	file, err := os.CreateTemp(c.dir, "partial-")
	if errors.Is(err, fs.ErrNotExist) {
		if err := os.MkdirAll(c.dir, 0o700); err != nil {
			return err
		}
		file, err = os.CreateTemp(c.dir, "partial-")
	}
	if err != nil {
		return err
	}
	got, size, err := copyHashing(plainWriter{file}, content)
	err = errors.Join(err, file.Close())
	if err == nil && got != digest {
		err = fmt.Errorf("the content of object %s arrived damaged", digest)
	}
	if err == nil {
		err = os.Rename(file.Name(), filepath.Join(c.dir, name))
	}
	if err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	c.used.Add(size + blockSize)
	return nil
}

// object is an open file of the cache.
type object struct {
	file   *os.File
	size   int64
	digest tree.Digest
}

func (c *cache) open(name string, digest tree.Digest) (*object, error) {
	path := filepath.Join(c.dir, name)
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errNotCached
	} else if err != nil {
		return nil, discardDamaged(path)
	}
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		file.Close()
		return nil, discardDamaged(path)
	}
	if now := time.Now(); now.Sub(info.ModTime()) > time.Minute {
		_ = os.Chtimes(path, now, now) // Otherwise the object is evicted early.
	}
	return &object{file: file, size: info.Size(), digest: digest}, nil
}

func discardDamaged(path string) error {
	_ = os.RemoveAll(path) // If it stays, the fetch that follows fails, and says why.
	return errNotCached
}

func (o *object) Close() { o.file.Close() }

// Read ends early where the disk fails, so that the content is found damaged and is fetched again.
func (o *object) Read(into []byte) (int, error) {
	n, err := o.file.Read(into)
	if err != nil {
		return n, io.EOF
	}
	return n, nil
}

// copyTo returns errNotCached if what it has copied was not the object.
func (o *object) copyTo(into io.Writer) error {
	got, _, err := copyHashing(plainWriter{into}, o)
	if err == nil && got != o.digest {
		return discardDamaged(o.file.Name())
	}
	return err
}

// trim keeps the limit. It frees a tenth more than it must, so that it is seldom needed.
func (c *cache) trim() error {
	if c.used.Load() <= c.limit {
		return nil
	}
	return c.shrink(c.limit - c.limit/10)
}

// shrink deletes the least recently used objects until the rest count for at most so many bytes.
// It lists the directory twice, so as not to have every name in memory.
func (c *cache) shrink(target int64) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	counted := c.used.Load()
	var used int64
	bySecond := map[int64]int64{}
	err := c.each(func(info fs.FileInfo) error {
		used += info.Size() + blockSize
		bySecond[info.ModTime().Unix()] += info.Size() + blockSize
		return nil
	})
	if err != nil {
		return err
	}
	defer func() { c.used.Add(used - counted) }()
	if used <= target {
		return nil
	}
	// All that is older than the last second goes, and of that second's objects as many as it takes.
	var last int64
	excess := used - target
	for _, last = range slices.Sorted(maps.Keys(bySecond)) {
		if bySecond[last] >= excess {
			break
		}
		excess -= bySecond[last]
	}
	return c.each(func(info fs.FileInfo) error {
		second := info.ModTime().Unix()
		held := len(c.holds) > 0 && info.ModTime().After(c.holds[0].Add(-coarsestTick))
		if held || second > last || second == last && excess <= 0 {
			return nil
		}
		if second == last {
			excess -= info.Size() + blockSize
		}
		used -= info.Size() + blockSize
		return os.RemoveAll(filepath.Join(c.dir, info.Name()))
	})
}

func (c *cache) each(visit func(fs.FileInfo) error) error {
	dir, err := os.Open(c.dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer dir.Close()
	for {
		infos, err := dir.Readdir(256)
		if errors.Is(err, io.EOF) {
			return nil
		}
		for _, info := range infos {
			err = errors.Join(err, visit(info))
		}
		if err != nil {
			return err
		}
	}
}
