// Package workdir manages the directories in which jobs run. A workspace has the same path from job to job,
// so that path.cwd causes no false drift. A lock file gives that path to one job at a time.
package workdir

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"furrow/internal/core/fault"
	"furrow/internal/worker/spool"
)

// Dir holds a run's configuration, with Furrow's own files beside it.
type Dir string

const (
	// Tree is the directory, in a Dir, that holds the configuration.
	Tree = "tree"
	// CLIConfig is the file, in a Dir, that holds the engine's CLI configuration.
	CLIConfig = "cli.tfrc"

	lockSuffix = ".lock"
)

// Path returns the path of a file in the directory.
func (w Dir) Path(name ...string) string { return filepath.Join(string(w), filepath.Join(name...)) }

// LockPath returns the file that the directory's job keeps locked. A runner writes its spool's path there.
func (w Dir) LockPath() string { return string(w) + lockSuffix }

// TryLock locks the directory, or fails with spool.ErrLocked.
// owner is the spool of the last job that used the directory, if that job has not cleaned up.
func (w Dir) TryLock() (lock *os.File, owner string, err error) {
	lock, err = spool.TryLock(w.LockPath())
	if err != nil {
		return nil, "", err
	}
	// The last holder may have deleted the file between our opening and locking it.
	held, err := lock.Stat()
	if named, _ := os.Stat(w.LockPath()); err == nil && !os.SameFile(held, named) {
		err = spool.ErrLocked
	}
	var content []byte
	if err == nil {
		content, err = io.ReadAll(lock)
	}
	if err != nil {
		lock.Close()
		return nil, "", fmt.Errorf("read the owner of the directory's lock: %w", err)
	}
	return lock, string(content), nil
}

// ForWorkspace returns the directory of the workspace with this ID. It makes only the work root.
func ForWorkspace(workRoot, id string) (Dir, error) {
	if !filepath.IsLocal(id) || filepath.Base(id) != id || id == "." {
		return "", fault.New(fault.Invalid, "%q is not a workspace ID", id)
	}
	// A cleaner of temporary files may have removed the root since the worker started.
	root, err := PrivateDir(workRoot)
	return Dir(filepath.Join(root, id)), err
}

// Release deletes the directory and its scratch directory, and gives up its lock.
func (w Dir) Release(lock *os.File) error {
	return errors.Join(RemoveAll(w.Temp()), RemoveAll(string(w)), os.Remove(w.LockPath()), lock.Close())
}

// RemoveAll removes a tree even if a run has made read-only directories in it.
func RemoveAll(path string) error {
	if os.RemoveAll(path) == nil {
		return nil
	}
	_ = filepath.WalkDir(path, func(dir string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.IsDir() {
			_ = os.Chmod(dir, 0o700) // The second attempt reports what is still in the way.
		}
		return nil
	})
	return os.RemoveAll(path)
}
