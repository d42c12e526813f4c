package filesys

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"

	"furrow/internal/core/fault"
	"furrow/internal/core/tree"
)

// The limits on reading the documents of one commit. A small repository can name one subtree a great many times.
const (
	MaxBytes   = 32 << 20
	MaxEntries = 200_000
)

// top is where a commit seems to be checked out. It is not "/", since ".." would then stay there, and a path that
// leaves the repository would name something inside it.
const top = "/(repository)"

// Commit is the tree of a commit. Relative paths start at its top, and neither a path nor a link leads out of it.
type Commit struct {
	tree           tree.Tree
	bytes, entries int64
	// counted has the paths that count towards the limits already. Many workspaces may share a module.
	counted map[string]bool
	err     error
}

// NewCommit returns the file system for one reading of a tree.
func NewCommit(t tree.Tree) *Commit { return &Commit{tree: t, counted: map[string]bool{}} }

// Err returns the limit that was passed, or the first failure of the storage. Readers pass over many errors as they
// look for files, and a document that is taken for missing would be pruned.
func (c *Commit) Err() error { return c.err }

// Within returns an absolute path as the tree knows it. It reports false for a path outside the tree.
func (c *Commit) Within(name string) (string, bool) {
	name = absolute(name)
	if name == top {
		return ".", true
	}
	return strings.CutPrefix(name, top+"/")
}

func absolute(name string) string {
	if path.IsAbs(name) {
		return path.Clean(name)
	}
	return path.Join(top, name)
}

var errOutside = errors.New("it is outside the repository")

func (c *Commit) note(err error) error {
	if c.err == nil && err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, io.EOF) {
		c.err = err
	}
	return err
}

// find follows links, and returns the path within the tree.
func (c *Commit) find(name string) (string, tree.Entry, error) {
	inside, ok := c.Within(name)
	switch {
	case c.err != nil:
		return "", tree.Entry{}, c.err
	case !ok:
		return "", tree.Entry{}, errOutside
	}
	resolved, entry, err := c.tree.Resolve(inside)
	return resolved, entry, c.note(err)
}

// Stat implements FS.
func (c *Commit) Stat(name string) (fs.FileInfo, error) {
	resolved, _, err := c.find(name)
	if err != nil {
		return nil, err
	}
	info, err := c.tree.FS().Lstat(resolved)
	return info, c.note(err)
}

// ReadDir implements FS.
func (c *Commit) ReadDir(name string) ([]fs.DirEntry, error) {
	resolved, entry, err := c.find(name)
	if err != nil {
		return nil, err
	}
	if entry.Kind != tree.Directory {
		return nil, errors.New("not a directory")
	}
	entries, err := fs.ReadDir(c.tree.FS(), resolved)
	c.count(&c.entries, resolved, int64(len(entries)))
	if c.entries > MaxEntries {
		return nil, c.note(tooLarge(fmt.Sprintf("%d files and directories", MaxEntries)))
	}
	return entries, c.note(err)
}

// Open implements FS.
func (c *Commit) Open(name string) (fs.File, error) {
	resolved, entry, err := c.find(name)
	if err != nil {
		return nil, err
	}
	if entry.Kind == tree.Directory {
		return nil, errors.New("it is a directory")
	}
	c.count(&c.bytes, resolved, entry.Size)
	if c.bytes > MaxBytes {
		return nil, c.note(tooLarge(fmt.Sprintf("%d MiB", MaxBytes>>20)))
	}
	f, err := c.tree.FS().Open(resolved)
	if err != nil {
		return nil, c.note(err)
	}
	return notedFile{f, c}, nil
}

func (c *Commit) count(total *int64, name string, amount int64) {
	if !c.counted[name] {
		c.counted[name] = true
		*total += amount
	}
}

func tooLarge(limit string) error {
	return fault.New(fault.Invalid,
		"reading the documents passes the limit of %s; follow a directory that holds only documents", limit)
}

type notedFile struct {
	fs.File
	commit *Commit
}

func (f notedFile) Read(p []byte) (int, error) {
	n, err := f.File.Read(p)
	return n, f.commit.note(err)
}

// Resolve implements FS.
func (c *Commit) Resolve(name string) string {
	resolved, _, err := c.find(name)
	if err != nil {
		return absolute(name)
	}
	return path.Join(top, resolved)
}

// Top implements FS.
func (*Commit) Top(string) string { return top }
