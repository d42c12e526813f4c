package providers

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"furrow/internal/worker/sandbox"
	"furrow/internal/worker/spool"
)

// Install is the providers' side of one `init`.
type Install struct {
	Store Store
	// Dir is the root module. Cache is a path that this install may use for itself. Neither holds a symlink.
	Dir, Cache string
	// Work holds both.
	Work sandbox.Dir
	// Source identifies where the worker gets providers from.
	Source string
	// Trusted says that nothing of the run's own can change what Source gives. Only then is a package
	// offered to, or taken from, other runs on the strength of its name and version.
	Trusted bool

	// offered holds the packages linked into Cache, by slot.
	offered map[string]origin
}

// origin records what a trusted source gave.
type origin struct {
	Locked
	Package string `json:"package"`
}

func (in *Install) origins() string { return in.Store.path("origins", digest(in.Source)) }

// Link puts in place each stored package whose hash the lock file lists, and reports
// whether every locked provider is then installed.
func (in *Install) Link() (complete bool, err error) {
	complete = true
	for _, l := range ReadLock(in.Dir) {
		path := l.installed(in.Dir)
		in.Store.repair(l.Hashes...)
		if isDir(path) {
			continue
		}
		// A link made on another worker would be in the engine's way.
		if err := in.Work.RemoveAll(path); err != nil {
			return false, err
		}
		i := slices.IndexFunc(l.Hashes, func(hash string) bool { return isDir(in.Store.packageDir(hash)) })
		if i < 0 {
			complete = false
		} else if err := in.Work.Symlink(in.Store.packageDir(l.Hashes[i]), path); err != nil {
			return false, err
		}
	}
	return complete, nil
}

// Prepare comes before init, and returns variables to add to its environment.
func (in *Install) Prepare() ([]string, error) {
	if _, err := os.Lstat(filepath.Join(in.Dir, LockFile)); !errors.Is(err, fs.ErrNotExist) || !in.Trusted {
		// With a lock file there is no plugin cache, which could fail hashes that the source would pass.
		_, err := in.Link()
		return nil, err
	}
	in.offered = map[string]origin{}
	records, _ := os.ReadDir(in.origins()) // absent until the first download
	for _, record := range records {
		var o origin
		data, _ := os.ReadFile(filepath.Join(in.origins(), record.Name()))
		if json.Unmarshal(data, &o) != nil || !o.valid() || !isDir(in.Store.packageDir(o.Package)) {
			continue
		}
		in.Store.repair(o.Package)
		if err := in.Work.Symlink(in.Store.packageDir(o.Package), filepath.Join(in.Cache, o.slot())); err != nil {
			return nil, err
		}
		in.offered[o.slot()] = o
	}
	if len(in.offered) == 0 {
		return nil, nil
	}
	return []string{"TF_PLUGIN_CACHE_DIR=" + in.Cache, "TF_PLUGIN_CACHE_MAY_BREAK_DEPENDENCY_LOCK_FILE=true"}, nil
}

// Collect comes after a successful init. It copies what was downloaded into the store,
// and leaves only links in the root module.
func (in *Install) Collect() error {
	var reused []Locked
	for _, l := range ReadLock(in.Dir) {
		if err := in.collect(l); err != nil {
			return fmt.Errorf("store provider %s %s: %w", l.Address, l.Version, err)
		}
		// From a cache the engine learns only this platform's hash. The source's others
		// are put back, so that the lock file works on every worker.
		if o, ok := in.offered[l.slot()]; ok && slices.Contains(l.Hashes, o.Package) && len(o.Hashes) > len(l.Hashes) {
			reused = append(reused, o.Locked)
		}
	}
	return errors.Join(setHashes(in.Work, in.Dir, reused), in.Work.RemoveAll(in.Cache))
}

func (in *Install) collect(l Locked) error {
	path := l.installed(in.Dir)
	target, err := filepath.EvalSymlinks(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil // The engine is for another platform, or the provider is overridden.
	} else if err != nil {
		return fmt.Errorf("resolve an installed provider: %w", err)
	}
	if target != path && !strings.HasPrefix(target, in.Cache+string(filepath.Separator)) {
		// It is in the store or an unpacked mirror already, though perhaps by way of the cache.
		return in.Work.Symlink(target, path)
	}
	hash, err := in.Store.add(in.Work, target)
	if err != nil {
		return err
	}
	in.Store.repair(hash)
	if err := in.Work.Symlink(in.Store.packageDir(hash), path); err != nil || !in.Trusted {
		return err
	}
	if _, err := os.Lstat(filepath.Join(in.origins(), digest(l.slot()))); in.offered == nil {
		// These hashes came with the module, so they do not show what the trusted source serves.
		if err == nil {
			return nil
		}
		l.Hashes = []string{hash}
	}
	record, err := json.Marshal(origin{l, hash})
	if err = errors.Join(err, os.MkdirAll(in.origins(), 0o700)); err != nil {
		return err
	}
	return spool.WriteFile(filepath.Join(in.origins(), digest(l.slot())), record, false)
}
