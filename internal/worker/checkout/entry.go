package checkout

import (
	"io/fs"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"furrow/internal/core/tree"
)

// stamp changes whenever a file's content or metadata does. No unprivileged process can set a change time.
type stamp struct {
	inode   uint64
	changed int64
}

func stampOf(stat *unix.Stat_t) stamp { return stamp{inode: stat.Ino, changed: stat.Ctim.Nano()} }

// entry is a file, a link or a directory as the worker left it. There is one in memory for each, so it is small.
type entry struct {
	name string
	stamp
	kind tree.Kind
	// pointer says that the file is a git LFS pointer.
	pointer bool
	perm    uint16
	// watch is zero if there is none.
	watch int32
	// dir is set for a directory.
	dir *directory
}

// directory is what a directory holds.
type directory struct {
	checkout *Checkout
	parent   *directory
	// entries are in order. Each file and link among them is as the listing with this digest has it.
	digest  tree.Digest
	entries []entry
	// whole says that nothing is missing, here or below.
	whole bool
	// touched says that the entries need a look, and touchedBelow that those of a directory further down do.
	touched, touchedBelow bool
}

func (d *directory) touch() {
	d.touched = true
	for above := d.parent; above != nil; above = above.parent {
		above.touchedBelow = true
	}
}

func (d *directory) touchAll() {
	d.touched = true
	for _, e := range d.entries {
		if e.dir != nil {
			e.dir.touchAll()
		}
	}
}

// forget drops what is known of an entry and of all below it.
func (c *Checkout) forget(e *entry) {
	c.pool.watcher.remove(e.watch)
	if e.dir != nil {
		for i := range e.dir.entries {
			c.forget(&e.dir.entries[i])
		}
	}
	*e = entry{name: e.name}
}

// directoryTraits are what a job could change about a directory itself, beside its mode and times.
// A directory's change time cannot tell, since each new entry moves it.
type directoryTraits struct {
	user, group uint32
	// attributes is the length of the list of its extended attributes.
	attributes int
}

func traitsOf(path string, stat *unix.Stat_t) directoryTraits {
	attributes, _ := unix.Llistxattr(path, nil) // Not every file system has them.
	return directoryTraits{user: stat.Uid, group: stat.Gid, attributes: attributes}
}

func lstat(path string) (*unix.Stat_t, error) {
	var stat unix.Stat_t
	if err := unix.Lstat(path, &stat); err != nil {
		return nil, &fs.PathError{Op: "lstat", Path: path, Err: err}
	}
	return &stat, nil
}

func isDirectory(stat *unix.Stat_t) bool { return stat.Mode&unix.S_IFMT == unix.S_IFDIR }

// hasPerm also demands that the setuid, setgid and sticky bits are off.
func hasPerm(stat *unix.Stat_t, perm uint16) bool { return uint64(stat.Mode&0o7777) == uint64(perm) }

// namesIn lists a directory, in order.
func namesIn(path string) ([]string, error) {
	dir, err := os.OpenFile(path, os.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW, 0)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(-1)
	slices.Sort(names)
	return names, err
}
