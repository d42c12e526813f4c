// Package providers lets runs share provider packages, and the schemas that they give.
//
// Only immutable files are shared. An engine installs into directories of its own run; packages are
// then moved into the store, and each run holds links to them.
//
//	packages/HASH/   a package with read-only files, named by its h1 hash
//	origins/SOURCE/  which package a trusted source gave for a provider's version
//	schemas/KEY/     the output of `providers schema -json`
//	initialized/ID   see Initialized
//	binaries/        see plugin.Memory
package providers

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/mod/sumdb/dirhash"

	"furrow/internal/worker/spool"
)

// Store is the directory of shared files. Any number of processes may use one at once.
type Store string

func (s Store) path(name ...string) string { return filepath.Join(string(s), filepath.Join(name...)) }

func digest(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

// packageDir returns where the package with this hash belongs, or "" if it is not an h1 hash.
func (s Store) packageDir(hash string) string {
	encoded, ok := strings.CutPrefix(hash, "h1:")
	sum, err := base64.StdEncoding.DecodeString(encoded)
	if !ok || err != nil || len(sum) != sha256.Size {
		return ""
	}
	return s.path("packages", hex.EncodeToString(sum))
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// add takes the package in dir into the store, and returns its hash. dir may be gone afterwards.
func (s Store) add(dir string) (string, error) {
	hash, err := dirhash.HashDir(dir, "", dirhash.Hash1)
	if err != nil {
		return "", err
	}
	dest := s.packageDir(hash)
	if isDir(dest) {
		return hash, nil
	}
	if err := os.MkdirAll(filepath.Dir(dest), 0o700); err != nil {
		return "", err
	}
	staging, err := os.MkdirTemp(filepath.Dir(dest), ".new-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(staging)
	staged := filepath.Join(staging, "package")
	if os.Rename(dir, staged) != nil {
		// The store is on another file system.
		if err := os.CopyFS(staged, os.DirFS(dir)); err != nil {
			return "", err
		}
	}
	if err := filepath.WalkDir(staged, seal); err != nil {
		return "", err
	}
	// Another run may have got there first, with the same content.
	if err := os.Rename(staged, dest); err != nil && !isDir(dest) {
		return "", err
	}
	return hash, nil
}

// seal makes a file read-only, and durable: a name in the store vouches for its content for ever.
// Directories stay writable, so that the data directory can be deleted in the ordinary way.
func seal(path string, entry fs.DirEntry, err error) error {
	if err != nil {
		return err
	}
	info, err := entry.Info()
	if err != nil {
		return err
	}
	if info.Mode().IsRegular() {
		err = os.Chmod(path, info.Mode().Perm()&^0o222)
	}
	return errors.Join(err, spool.Sync(path))
}

// link makes path a link to target, in place of whatever is there.
func link(target, path string) error {
	if err := errors.Join(os.RemoveAll(path), os.MkdirAll(filepath.Dir(path), 0o755)); err != nil {
		return err
	}
	return os.Symlink(target, path)
}
