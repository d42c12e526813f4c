package archive

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"
)

// UnpackOptions adjusts Unpack.
type UnpackOptions struct {
	Limits Limits
	// OutsideLinks permits symbolic links that lead outside. Nothing is ever written through one.
	OutsideLinks bool
}

// Unpack extracts a tar.gz into dir, creating dir if need be and replacing files of the same name.
// After an error dir may hold part of the archive, and should be discarded.
//
// Permissions are kept, except that the owner can always read a file and change a directory.
// So are modification times, where the archive has any.
func Unpack(r io.Reader, dir string, opts UnpackOptions) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()

	t := newTree(opts.Limits.OrDefault())
	u := unpacker{root: root, made: map[*node]bool{t.root: true}, dirTimes: map[*node]time.Time{}}
	if err := t.read(r, u.write); err != nil {
		return err
	}
	if !opts.OutsideLinks {
		if err := t.checkLinks(); err != nil {
			return err
		}
	}
	// Links come last, so none exists while files are written, or before all are known to be safe.
	for _, link := range t.links {
		name := link.path()
		if err := u.replace(name, func() error { return root.Symlink(link.target, name) }); err != nil {
			return fmt.Errorf("unpack %q: %w", name, err)
		}
	}
	for n, modified := range u.dirTimes {
		if err := u.setTime(n.path(), modified); err != nil {
			return fmt.Errorf("unpack %q: %w", n.path(), err)
		}
	}
	return nil
}

type unpacker struct {
	root *os.Root
	made map[*node]bool
	// dirTimes wait for the end, since each new child changes its directory's time.
	dirTimes map[*node]time.Time
}

func (u *unpacker) write(h *tar.Header, n *node, content io.Reader) error {
	if n.parent == nil {
		return nil // the caller's directory keeps its own mode
	}
	if err := u.makeDir(n.parent); err != nil {
		return err
	}
	mode := fs.FileMode(h.Mode).Perm()
	switch {
	case n.kind == tar.TypeSymlink:
		return nil
	case n.kind == tar.TypeDir:
		if err := u.makeDir(n); err != nil {
			return err
		}
		u.dirTimes[n] = h.ModTime
		return u.root.Chmod(h.Name, mode|0o700)
	case h.Typeflag == tar.TypeLink && h.Linkname == h.Name:
		return nil // how GNU tar stores a file that it was given twice
	case h.Typeflag == tar.TypeLink:
		return u.replace(h.Name, func() error { return u.root.Link(h.Linkname, h.Name) })
	}
	err := u.replace(h.Name, func() error {
		f, err := u.root.OpenFile(h.Name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		_, err = io.Copy(f, content)
		return errors.Join(err, f.Chmod(mode|0o400), f.Close())
	})
	if err != nil {
		return err
	}
	return u.setTime(h.Name, h.ModTime)
}

func (u *unpacker) makeDir(n *node) error {
	if u.made[n] {
		return nil
	}
	if err := u.makeDir(n.parent); err != nil {
		return err
	}
	u.made[n] = true
	name := n.path()
	err := u.root.Mkdir(name, 0o755)
	if !errors.Is(err, fs.ErrExist) {
		return err
	}
	info, err := u.root.Lstat(name)
	if err == nil && !info.IsDir() {
		return badEntry(name, "is a directory, but a file or link is in its place; unpack into an empty directory")
	}
	return err
}

// replace calls create, and if something is in the way, removes it rather than write through it.
func (u *unpacker) replace(name string, create func() error) error {
	if err := create(); !errors.Is(err, fs.ErrExist) {
		return err
	}
	if err := u.root.Remove(name); err != nil {
		return err
	}
	return create()
}

func (u *unpacker) setTime(name string, modified time.Time) error {
	if modified.Unix() <= 0 {
		return nil
	}
	return u.root.Chtimes(name, time.Time{}, modified)
}
