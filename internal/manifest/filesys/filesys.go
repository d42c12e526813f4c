// Package filesys is where documents are read from: this machine's disk, or the tree of a commit.
package filesys

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"furrow/internal/manifest/node"
)

// FS takes paths as package os does. Unlike an fs.FS it takes absolute paths and "..", which documents use.
type FS interface {
	Stat(name string) (fs.FileInfo, error)
	ReadDir(name string) ([]fs.DirEntry, error)
	Open(name string) (fs.File, error)
	// Resolve returns the path made absolute, and free of links if it exists.
	Resolve(name string) string
	// Top returns the top of the git repository that holds an absolute directory, or the directory if there is none.
	Top(dir string) string
}

// ReadFile reads a regular file of at most node.MaxSize bytes. Its error is a cause and a remedy without a file name.
func ReadFile(fsys FS, name string) ([]byte, error) {
	if info, err := fsys.Stat(name); err == nil && !info.Mode().IsRegular() {
		return nil, errors.New("is not a regular file; name one that is")
	}
	return ReadStream(fsys, name)
}

// ReadStream is ReadFile, but also reads a pipe, such as the shell's <(command).
func ReadStream(fsys FS, name string) ([]byte, error) {
	f, err := fsys.Open(name)
	if err != nil {
		return nil, node.Unreadable(err)
	}
	defer f.Close()
	return node.Read(f)
}

// Below returns a directory as an fs.FS, for walking.
func Below(fsys FS, dir string) fs.FS { return below{fsys, dir} }

type below struct {
	fsys FS
	dir  string
}

func (b below) Open(name string) (fs.File, error) { return b.fsys.Open(filepath.Join(b.dir, name)) }

func (b below) Stat(name string) (fs.FileInfo, error) { return b.fsys.Stat(filepath.Join(b.dir, name)) }

func (b below) ReadDir(name string) ([]fs.DirEntry, error) {
	return b.fsys.ReadDir(filepath.Join(b.dir, name))
}

// Disk is this machine's file system.
type Disk struct{}

// Stat implements FS.
func (Disk) Stat(name string) (fs.FileInfo, error) { return os.Stat(name) }

// ReadDir implements FS.
func (Disk) ReadDir(name string) ([]fs.DirEntry, error) { return os.ReadDir(name) }

// Open implements FS.
func (Disk) Open(name string) (fs.File, error) { return os.Open(name) }

// Resolve implements FS.
func (Disk) Resolve(name string) string {
	if abs, err := filepath.Abs(name); err == nil {
		name = abs
	}
	if target, err := filepath.EvalSymlinks(name); err == nil {
		return target
	}
	return name
}

// Top implements FS.
func (Disk) Top(dir string) string {
	for at := dir; at != filepath.Dir(at); at = filepath.Dir(at) {
		if _, err := os.Lstat(filepath.Join(at, ".git")); err == nil {
			return at
		}
	}
	return dir
}
