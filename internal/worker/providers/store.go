// Package providers lets runs share provider packages, and the schemas that they give.
//
// Only immutable files are shared. An engine installs into directories of its own run; packages are
// then copied into the store, and each run holds links to them.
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
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/mod/sumdb/dirhash"

	"furrow/internal/worker/sandbox"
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

// add copies the package in dir, which is in work, into the store, and returns its hash. It is not
// moved: the run may have left links in it, or still hold its files open.
func (s Store) add(work sandbox.Dir, dir string) (string, error) {
	names, err := dirhash.DirFiles(dir, "")
	if err != nil {
		return "", fmt.Errorf("list the package's files: %w", err)
	}
	open := func(name string) (io.ReadCloser, error) { return work.Open(filepath.Join(dir, name)) }
	hash, err := dirhash.Hash1(names, open)
	if err != nil {
		return "", fmt.Errorf("hash the package: %w", err)
	}
	dest := s.packageDir(hash)
	if isDir(dest) {
		return hash, nil
	}
	if err := os.MkdirAll(filepath.Dir(dest), 0o700); err != nil {
		return "", err
	}
	staged, err := os.MkdirTemp(filepath.Dir(dest), ".new-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(staged)
	for _, name := range names {
		if err := copyFile(open, name, filepath.Join(staged, name)); err != nil {
			return "", err
		}
	}
	copied, err := dirhash.HashDir(staged, "", dirhash.Hash1)
	if err != nil {
		return "", fmt.Errorf("hash the package's copy: %w", err)
	}
	if copied != hash {
		return "", errors.New("its files changed while they were being copied")
	}
	// A package is never verified again, so its content must be on disk before it gets its name.
	err = filepath.WalkDir(staged, func(path string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		return spool.Sync(path)
	})
	if err != nil {
		return "", fmt.Errorf("sync the package's copy: %w", err)
	}
	// Another run may have got there first, with the same content.
	if err := os.Rename(staged, dest); err != nil && !isDir(dest) {
		return "", err
	}
	return hash, nil
}

// The modes of what is stored. Directories stay writable, so that the data directory can be deleted in the ordinary
// way.
const fileMode, dirMode fs.FileMode = 0o555, 0o700

func copyFile(open func(name string) (io.ReadCloser, error), name, to string) error {
	from, err := open(name)
	if err != nil {
		return err
	}
	defer from.Close()
	if err := os.MkdirAll(filepath.Dir(to), dirMode); err != nil {
		return err
	}
	f, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, fileMode)
	if err != nil {
		return err
	}
	_, err = io.Copy(f, from)
	return errors.Join(err, f.Chmod(fileMode), f.Close())
}

// repair puts back the modes of the stored packages with these hashes. Landlock does not stop a run's chmod.
func (s Store) repair(hashes ...string) {
	for _, hash := range hashes {
		_ = filepath.WalkDir(s.packageDir(hash), func(path string, entry fs.DirEntry, err error) error {
			if err != nil || !entry.IsDir() && !entry.Type().IsRegular() {
				return err
			}
			want := fileMode
			if entry.IsDir() {
				want = fs.ModeDir | dirMode
			}
			if info, err := entry.Info(); err != nil || info.Mode() == want {
				return err
			}
			return os.Chmod(path, want)
		}) // Most hashes are of packages that are not here, and the engine reports one that cannot be used.
	}
}
