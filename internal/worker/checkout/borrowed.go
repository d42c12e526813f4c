package checkout

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"furrow/internal/core/tree"
	"furrow/internal/lfs"
)

// ErrGone means that a checkout was deleted before its job took it, as it is when the worker starts again.
var ErrGone = errors.New("the job's checkout has been deleted")

// Borrowed is a checkout as a runner has it. It needs neither the worker nor the cache.
type Borrowed struct {
	// Index is the file that Lend wrote, and Dir is where the job has its files.
	Index, Dir string
}

// MoveIn puts the files at Dir, where nothing may be yet.
func (b Borrowed) MoveIn() error {
	index, err := openIndex(b.Index)
	if err != nil {
		return err
	}
	defer index.file.Close()
	err = os.Rename(restingPlace(index.home), b.Dir)
	if errors.Is(err, fs.ErrNotExist) {
		return ErrGone
	}
	return err
}

// MoveOut hands the files back, once no program of the job is left. If their worker has died, nobody would
// clean them, so they stay at Dir, to be deleted with the work directory.
func (b Borrowed) MoveOut() {
	index, err := openIndex(b.Index)
	if err != nil {
		return
	}
	defer index.file.Close()
	lock, err := lockHome(index.home)
	if errors.Is(err, unix.EWOULDBLOCK) {
		_ = os.Rename(b.Dir, restingPlace(index.home)) // The job may have deleted its tree.
	} else if err == nil {
		lock.Close()
	}
}

// Changes returns what differs from the job's code, each directory before what it holds. It reads no file, so one that
// was only touched counts as modified. A directory that was added or removed is one change, and one that is modified
// has other permissions. A change of kind is a removal and an addition. Sockets and pipes are not seen.
// Entries have no digests or sizes.
func (b Borrowed) Changes() ([]tree.Change, error) {
	found, err := b.compare()
	return found.changes, err
}

func (b Borrowed) compare() (comparison, error) {
	index, err := openIndex(b.Index)
	if err != nil {
		return comparison{}, err
	}
	defer index.file.Close()
	c := comparison{index: index, top: b.Dir}
	top, err := index.next()
	if err == nil {
		err = c.known(".", top)
	}
	if err != nil {
		return comparison{}, fmt.Errorf("find what the run has changed: %w", err)
	}
	return c, nil
}

// comparison walks an index and a directory together.
type comparison struct {
	index   *indexReader
	top     string
	changes []tree.Change
	// pointers are the LFS pointers that are still as they came.
	pointers []string
}

func (c *comparison) note(name string, change tree.Change, kind tree.Kind) {
	change.Path = name
	change.Entry = tree.Entry{Name: path.Base(name), Kind: kind}
	c.changes = append(c.changes, change)
}

// look returns the kind zero if nothing is at a path that a tree could hold.
func (c *comparison) look(name string) (*unix.Stat_t, tree.Kind, error) {
	stat, err := lstat(c.top + "/" + name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, 0, nil
	} else if err != nil {
		return nil, 0, err
	}
	switch format := stat.Mode & unix.S_IFMT; {
	case format == unix.S_IFDIR:
		return stat, tree.Directory, nil
	case format == unix.S_IFLNK:
		return stat, tree.Link, nil
	case format == unix.S_IFREG && stat.Mode&0o100 != 0:
		return stat, tree.Executable, nil
	case format == unix.S_IFREG:
		return stat, tree.File, nil
	}
	return stat, 0, nil
}

func (c *comparison) known(name string, was record) error {
	stat, kind, err := c.look(name)
	switch {
	case err != nil:
		return err
	case kind != was.kind && (!kind.IsFile() || !was.kind.IsFile()):
		c.note(name, tree.Change{Kind: tree.Removed}, was.kind)
		if kind != 0 {
			c.note(name, tree.Change{Kind: tree.Added}, kind)
		}
		return c.index.skip(was)
	case kind == tree.Directory:
		if !hasPerm(stat, was.perm) {
			c.note(name, tree.Change{Kind: tree.Modified}, kind)
		}
		return c.directory(name, was, stampOf(stat) != was.stamp)
	case stampOf(stat) != was.stamp:
		c.note(name, tree.Change{Kind: tree.Modified}, kind)
	case was.pointer:
		c.pointers = append(c.pointers, name)
	}
	return nil
}

func (c *comparison) directory(name string, was record, mayHaveMore bool) (err error) {
	var unknown []string
	if mayHaveMore {
		unknown, err = namesIn(c.top + "/" + name)
		if err != nil {
			return err
		}
	}
	prefix := strings.TrimPrefix(name+"/", "./")
	var added []string
	for range was.entries {
		child, err := c.index.next()
		if err != nil {
			return err
		}
		at, listed := slices.BinarySearch(unknown, child.name)
		added = append(added, unknown[:at]...)
		unknown = unknown[at:]
		if listed {
			unknown = unknown[1:]
		}
		if err := c.known(prefix+child.name, child); err != nil {
			return err
		}
	}
	for _, child := range append(added, unknown...) {
		_, kind, err := c.look(prefix + child)
		if err != nil {
			return err
		}
		if kind != 0 {
			c.note(prefix+child, tree.Change{Kind: tree.Added}, kind)
		}
	}
	return nil
}

// Pointers returns the sorted paths of the git LFS pointers among the files. Those of the job's code were
// noted as they were written, so only what has changed since is read.
func (b Borrowed) Pointers() ([]string, error) {
	found, err := b.compare()
	if err != nil {
		return nil, err
	}
	root, err := b.open()
	if err != nil {
		return nil, err
	}
	defer root.Close()
	pointers := found.pointers
	for _, change := range found.changes {
		sameEntries := change.Kind == tree.Modified && change.Entry.Kind == tree.Directory
		if change.Kind == tree.Removed || change.Entry.Kind == tree.Link || sameEntries {
			continue
		}
		below, err := lfs.FindBelow(root.FS(), change.Path)
		if err != nil {
			return nil, err
		}
		pointers = append(pointers, below...)
	}
	pointers = slices.DeleteFunc(pointers, func(name string) bool { return strings.Contains("/"+name, "/.git/") })
	slices.Sort(pointers)
	return pointers, nil
}

// open follows no link out of the work directory, which a run cannot replace.
func (b Borrowed) open() (*os.Root, error) {
	work, err := os.OpenRoot(filepath.Dir(b.Dir))
	if err != nil {
		return nil, err
	}
	defer work.Close()
	return work.OpenRoot(filepath.Base(b.Dir))
}
