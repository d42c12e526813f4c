package tree

import (
	"errors"
	"io"
	"io/fs"
	"path"
	"strings"
	"time"
)

// FS returns the tree as a file system, which follows the links that stay inside it.
func (t Tree) FS() fs.ReadLinkFS { return fileSystem{t} }

type fileSystem struct{ tree Tree }

func (f fileSystem) find(op, name string, followLast bool) (Entry, error) {
	// A name in a repository need not be UTF-8, which fs.ValidPath demands.
	if !fs.ValidPath(strings.ToValidUTF8(name, "?")) {
		return Entry{}, &fs.PathError{Op: op, Path: name, Err: fs.ErrInvalid}
	}
	_, e, err := f.tree.resolve(name, followLast)
	if err != nil {
		return Entry{}, &fs.PathError{Op: op, Path: name, Err: err}
	}
	e.Name = path.Base(name)
	return e, nil
}

func (f fileSystem) Open(name string) (fs.File, error) {
	e, err := f.find("open", name, true)
	if err != nil {
		return nil, err
	}
	if e.Kind != Directory {
		return &openFile{entry: e, contents: f.tree.Objects}, nil
	}
	listing, err := f.tree.List(e)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: name, Err: err}
	}
	return &openDirectory{entry: e, unread: listing}, nil
}

func (f fileSystem) Lstat(name string) (fs.FileInfo, error) {
	e, err := f.find("lstat", name, false)
	if err != nil {
		return nil, err
	}
	return fileInfo{e}, nil
}

func (f fileSystem) ReadLink(name string) (string, error) {
	e, err := f.find("readlink", name, false)
	if err == nil && e.Kind != Link {
		return "", &fs.PathError{Op: "readlink", Path: name, Err: fs.ErrInvalid}
	}
	return e.Target, err
}

// openFile loads its content at the first Read, because fs.Stat opens files too.
type openFile struct {
	entry    Entry
	contents Contents
	content  io.ReadCloser
}

func (f *openFile) Stat() (fs.FileInfo, error) { return fileInfo{f.entry}, nil }

func (f *openFile) Read(p []byte) (int, error) {
	if f.content == nil {
		content, err := f.contents.Open(f.entry.Digest)
		if err != nil {
			return 0, &fs.PathError{Op: "read", Path: f.entry.Name, Err: err}
		}
		f.content = content
	}
	return f.content.Read(p)
}

func (f *openFile) Close() error {
	if f.content == nil {
		return nil
	}
	if err := f.content.Close(); err != nil {
		return &fs.PathError{Op: "close", Path: f.entry.Name, Err: err}
	}
	return nil
}

type openDirectory struct {
	entry  Entry
	unread Listing
}

func (d *openDirectory) Stat() (fs.FileInfo, error) { return fileInfo{d.entry}, nil }
func (d *openDirectory) Close() error               { return nil }

func (d *openDirectory) Read([]byte) (int, error) {
	return 0, &fs.PathError{Op: "read", Path: d.entry.Name, Err: errors.New("is a directory")}
}

func (d *openDirectory) ReadDir(n int) ([]fs.DirEntry, error) {
	if n > 0 && len(d.unread) == 0 {
		return nil, io.EOF
	}
	if n <= 0 || n > len(d.unread) {
		n = len(d.unread)
	}
	entries := make([]fs.DirEntry, n)
	for i, e := range d.unread[:n] {
		entries[i] = fs.FileInfoToDirEntry(fileInfo{e})
	}
	d.unread = d.unread[n:]
	return entries, nil
}

type fileInfo struct{ entry Entry }

func (i fileInfo) Name() string       { return i.entry.Name }
func (i fileInfo) Size() int64        { return i.entry.Size }
func (i fileInfo) ModTime() time.Time { return time.Time{} }
func (i fileInfo) IsDir() bool        { return i.entry.Kind == Directory }
func (i fileInfo) Sys() any           { return nil }

func (i fileInfo) Mode() fs.FileMode {
	switch i.entry.Kind {
	case Directory:
		return fs.ModeDir | i.entry.Perm()
	case Link:
		return fs.ModeSymlink | i.entry.Perm()
	default:
		return i.entry.Perm()
	}
}
