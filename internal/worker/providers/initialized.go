package providers

import (
	"crypto/aes"
	"crypto/cipher"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"furrow/internal/worker/plugin"
	"furrow/internal/worker/sandbox"
	"furrow/internal/worker/spool"
)

// Initialized is what an init left in a root module, apart from modules.
//
// The backend's settings may be secret. So the record is sealed under a keyed hash of all that init was
// given, those settings included: it opens only for a run that has the same, and tells no more than the hash would.
type Initialized struct {
	Store Store
	// Name says whose record it is, such as a workspace's ID.
	Name string
	// Dir is the root module. Work is the directory, around it, that does not outlast the run.
	Dir, Work string
}

type initRecord struct {
	Backend, Lock []byte
	Packages      []installedPackage
}

type installedPackage struct {
	Locked
	Dir string
	// Files changes if any file of the package does.
	Files string
}

func (in Initialized) path() string { return in.Store.path("initialized", digest(in.Name)) }

func (in Initialized) files() sandbox.Dir { return sandbox.Dir(in.Work) }

func (in Initialized) backendPath() string {
	return filepath.Join(in.Dir, ".terraform", "terraform.tfstate")
}

// Exists reports whether there is a record, for whatever key.
func (in Initialized) Exists() bool {
	_, err := os.Stat(in.path())
	return err == nil
}

// Forget deletes the record.
func (in Initialized) Forget() { _ = os.Remove(in.path()) }

// Save records a successful init, which found the lock file given. keyFor returns 32 bytes for a lock file.
// If init chose a version, the next might choose a newer one; so the record is only for the lock file that it wrote.
func (in Initialized) Save(keyFor func(lock []byte) ([]byte, error), given []byte) error {
	var r initRecord
	var err error
	r.Backend, err = in.files().ReadFile(in.backendPath())
	if err != nil {
		return err
	}
	r.Lock, err = in.files().ReadFile(filepath.Join(in.Dir, LockFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	before := parseLock(given)
	for _, l := range parseLock(r.Lock) {
		p := installedPackage{Locked: l}
		p.Dir, err = filepath.EvalSymlinks(l.installed(in.Dir))
		if err != nil {
			return fmt.Errorf("resolve an installed provider: %w", err)
		}
		if !slices.ContainsFunc(before, func(b Locked) bool { return b.slot() == l.slot() }) {
			given = r.Lock
		}
		if strings.HasPrefix(p.Dir, in.Work+"/") {
			return nil
		}
		p.Files, err = fileVersions(p.Dir)
		if err != nil {
			return err
		}
		r.Packages = append(r.Packages, p)
	}
	plain, err := json.Marshal(r)
	if err != nil {
		return fmt.Errorf("encode the record of an init: %w", err)
	}
	key, err := keyFor(given)
	if err != nil {
		return err
	}
	seal, err := sealer(key)
	if err = errors.Join(err, os.MkdirAll(filepath.Dir(in.path()), 0o700)); err != nil {
		return err
	}
	return spool.WriteFile(in.path(), seal.Seal(nil, nil, plain, nil), false)
}

// Restore does what init would, if the record has this key and its packages are untouched.
// If it reports false, init must run; undo readies the directory for that in either case.
func (in Initialized) Restore(key []byte) (restored bool, undo func() error) {
	r, ok := in.load(key)
	if !ok {
		return false, func() error { return nil }
	}
	lockPath := filepath.Join(in.Dir, LockFile)
	given, readErr := in.files().ReadFile(lockPath)
	undo = func() error {
		err := errors.Join(
			in.files().RemoveAll(in.backendPath()),
			in.files().RemoveAll(filepath.Join(in.Dir, ".terraform", "providers")),
		)
		if readErr == nil {
			err = errors.Join(err, in.files().WriteFile(lockPath, given, 0o644))
		}
		return err
	}
	err := in.files().WriteFile(in.backendPath(), r.Backend, 0o644)
	if !slices.Equal(given, r.Lock) {
		err = errors.Join(err, in.files().WriteFile(lockPath, r.Lock, 0o644))
	}
	for _, p := range r.Packages {
		err = errors.Join(err, in.files().Symlink(p.Dir, p.installed(in.Dir)))
	}
	return err == nil, undo
}

func (in Initialized) load(key []byte) (r initRecord, ok bool) {
	sealed, _ := os.ReadFile(in.path()) // A missing file fails to decrypt, as a stale one does.
	seal, err := sealer(key)
	if err != nil {
		return r, false
	}
	plain, err := seal.Open(nil, nil, sealed, nil)
	return r, err == nil && json.Unmarshal(plain, &r) == nil && !slices.ContainsFunc(r.Packages,
		func(p installedPackage) bool {
			files, err := fileVersions(p.Dir)
			return err != nil || files != p.Files
		})
}

func sealer(key []byte) (cipher.AEAD, error) {
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, fmt.Errorf("make the cipher: %w", err)
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	if err != nil {
		return nil, fmt.Errorf("put the cipher in GCM mode: %w", err)
	}
	return aead, nil
}

func fileVersions(dir string) (string, error) {
	var list strings.Builder
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := os.Stat(path)
		if err == nil {
			fmt.Fprintf(&list, "%q %s\n", path, plugin.Version(info))
		}
		return err
	})
	return digest(list.String()), err
}
