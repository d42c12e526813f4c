package source

import (
	"bytes"
	"cmp"
	"encoding/gob"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"furrow/internal/core/tree"
	"furrow/internal/worker/workdir"
)

const (
	// defaultCacheSize is how much room the git objects of all a worker's sources may take.
	defaultCacheSize = 4 << 30
	// cacheLifetime is how long the objects of a source are kept after its last download.
	cacheLifetime = 14 * 24 * time.Hour
	// mostCachedFiles bounds the packs of one source, which git opens one by one. Each download adds two or three files.
	mostCachedFiles = 600
)

// Cache is where git objects are kept between fetches. The zero Cache keeps none.
type Cache struct {
	// Dir holds the objects of all sources. No run may be able to read it.
	Dir string
	// Key is the identity of one source: its organization, address and credentials.
	Key string
	// Size bounds Dir. Default: defaultCacheSize.
	Size int64
}

// snapshot is the last commit that was fetched into a cache, and the listings of the tree that it gave.
type snapshot struct {
	Commit string
	// Shallow says that the cache lacks the commit's history.
	Shallow  bool
	Root     tree.Digest
	Listings tree.Memory
}

// tree returns a tree that has listings, and no contents.
func (s snapshot) tree() tree.Tree {
	return tree.Tree{Root: s.Root, Objects: decodeOnce{s.Listings, map[tree.Digest]tree.Listing{}}}
}

// decodeOnce saves work, because a new tree is walked to be saved, to be checked and to be sent.
type decodeOnce struct {
	tree.Memory
	decoded map[tree.Digest]tree.Listing
}

func (d decodeOnce) Listing(digest tree.Digest) (tree.Listing, error) {
	if listing, ok := d.decoded[digest]; ok {
		return listing, nil
	}
	listing, err := d.Memory.Listing(digest)
	if err == nil {
		d.decoded[digest] = listing
	}
	return listing, err
}

// objectCache is one source's part of a Cache, which is locked. git can reach only its objects, and makes those appear
// whole or not at all. Refs, index and settings are made anew for each fetch, so a crash leaves none of git's locks.
type objectCache struct {
	Cache
	dir  workdir.Dir
	lock *os.File
}

// open returns nil if the cache cannot be used now, as when another fetch has it. That only costs time.
func (c Cache) open() *objectCache {
	if c.Dir == "" {
		return nil
	}
	root, err := workdir.PrivateDir(c.Dir)
	if err != nil {
		return nil
	}
	dir := workdir.Dir(filepath.Join(root, tree.Sum([]byte(c.Key)).String()))
	lock, _, err := dir.TryLock()
	if err != nil {
		return nil
	}
	return &objectCache{Cache: c, dir: dir, lock: lock}
}

// temporaryCache stands in for a cache that cannot be used. It has no lock, and is deleted with dir.
func temporaryCache(dir string) *objectCache {
	return &objectCache{dir: workdir.Dir(filepath.Join(dir, "cache"))}
}

func (c *objectCache) objects() string { return c.dir.Path("objects") }

// load returns the cache's snapshot. If there is no sound one, it empties the cache.
func (c *objectCache) load() (snapshot, error) {
	var s snapshot
	stored, _ := os.ReadFile(c.dir.Path("snapshot")) // What cannot be read fails its checksum.
	sum, encoded, _ := bytes.Cut(stored, []byte("\n"))
	_, err := os.Stat(c.objects())
	sound := err == nil && string(sum) == tree.Sum(encoded).String()
	if sound && gob.NewDecoder(bytes.NewReader(encoded)).Decode(&s) == nil {
		return s, nil
	}
	return snapshot{}, c.empty()
}

func (c *objectCache) empty() error {
	// The directory itself stays, since the sandbox knows it by its inode.
	entries, _ := os.ReadDir(c.objects()) // A new cache has none.
	err := os.RemoveAll(c.dir.Path("snapshot"))
	for _, entry := range entries {
		err = errors.Join(err, workdir.RemoveAll(filepath.Join(c.objects(), entry.Name())))
	}
	return errors.Join(err, os.MkdirAll(filepath.Join(c.objects(), "pack"), 0o700))
}

func (c *objectCache) save(r revision, t tree.Tree) error {
	if c.lock == nil {
		return nil
	}
	s := snapshot{Commit: r.id, Shallow: r.shallow, Root: t.Root, Listings: tree.Memory{}}
	keep := func(_ string, e tree.Entry) error {
		if e.Kind != tree.Directory {
			return nil
		}
		listing, err := t.List(e)
		s.Listings[e.Digest] = listing.Encode()
		return err
	}
	top, err := t.Top()
	if err := errors.Join(err, keep(".", top), t.Walk(keep)); err != nil {
		return err
	}
	var encoded bytes.Buffer
	if err := gob.NewEncoder(&encoded).Encode(s); err != nil {
		return fmt.Errorf("encode the snapshot: %w", err)
	}
	stored := fmt.Appendf(nil, "%s\n%s", tree.Sum(encoded.Bytes()), encoded.Bytes())
	return os.WriteFile(c.dir.Path("snapshot"), stored, 0o600)
}

// close notes the cache's size and last use in its lock file, and brings all the caches within their limits.
// A cache is never repacked: one that has too many packs is dropped, which also drops what force-pushes have left.
func (c *objectCache) close() {
	if c.lock == nil {
		return
	}
	size, files := measure(c.objects(), c.dir.Path("snapshot"))
	if files > mostCachedFiles || os.WriteFile(c.dir.LockPath(), strconv.AppendInt(nil, size, 10), 0o600) != nil {
		_ = c.dir.Release(c.lock) // What is left is emptied at its next use.
	} else {
		c.lock.Close()
	}
	c.trim()
}

// trim drops the caches that have been unused for longest, until the rest fit.
func (c Cache) trim() {
	entries, _ := os.ReadDir(c.Dir) // The next fetch tries again.
	var locks []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && !info.IsDir() {
			locks = append(locks, info)
		}
	}
	slices.SortFunc(locks, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	room := cmp.Or(c.Size, defaultCacheSize)
	for _, info := range locks {
		name, _, _ := strings.Cut(info.Name(), ".")
		dir := workdir.Dir(filepath.Join(c.Dir, name))
		noted, _ := os.ReadFile(dir.LockPath())
		// A first fetch that has crashed has noted no size.
		size, err := strconv.ParseInt(string(noted), 10, 64)
		if err == nil && size <= room && time.Since(info.ModTime()) < cacheLifetime {
			room -= size
		} else if lock, _, err := dir.TryLock(); err == nil {
			_ = dir.Release(lock)
		}
	}
}

// measure returns the bytes and the entries at and below the paths.
func measure(paths ...string) (size int64, entries int) {
	for _, path := range paths {
		_ = filepath.Walk(path, func(_ string, info fs.FileInfo, _ error) error {
			if info != nil { // git renames files as it goes
				size += info.Size()
				entries++
			}
			return nil
		})
	}
	return size, entries
}
