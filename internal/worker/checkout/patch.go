package checkout

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"syscall"
	"time"

	"github.com/klauspost/compress/gzip"

	"furrow/internal/core/tree"
)

// A patch turns a checkout into what a job made of it. It is a tar.gz with exact permissions and times, which some
// modules compare. As in an overlay file system, a character device stands for a path that was removed.
const removal = tar.TypeChar

// WritePatch writes the patch of all Changes, but for the paths in leftOut and what is below them.
// Links are kept as links, wherever they lead.
func (b Borrowed) WritePatch(w io.Writer, leftOut ...string) error {
	changes, err := b.Changes()
	if err != nil {
		return err
	}
	root, err := b.open()
	if err != nil {
		return err
	}
	defer root.Close()
	zipped := gzip.NewWriter(w)
	p := patchWriter{root: root, out: tar.NewWriter(zipped), leftOut: leftOut}
	for _, change := range changes {
		if change.Kind == tree.Removed {
			err = p.out.WriteHeader(&tar.Header{Typeflag: removal, Name: change.Path})
		} else {
			err = p.add(change.Path, change.Kind == tree.Added)
		}
		if err != nil {
			return fmt.Errorf("pack %q: %w", change.Path, err)
		}
	}
	return errors.Join(p.out.Close(), zipped.Close())
}

type patchWriter struct {
	root    *os.Root
	out     *tar.Writer
	leftOut []string
}

func (p patchWriter) add(name string, withEntries bool) error {
	if slices.Contains(p.leftOut, name) {
		return nil
	}
	info, err := p.root.Lstat(name)
	if err != nil {
		return err
	}
	// Only the PAX format has times finer than a second.
	header := &tar.Header{Format: tar.FormatPAX, Name: name, Mode: int64(info.Mode().Perm()), ModTime: info.ModTime()}
	switch info.Mode().Type() {
	case 0:
		header.Typeflag = tar.TypeReg
		header.Size = info.Size()
		return p.addFile(header)
	case fs.ModeSymlink:
		header.Typeflag = tar.TypeSymlink
		header.Linkname, err = p.root.Readlink(name)
		if err != nil {
			return err
		}
		return p.writeHeader(header)
	case fs.ModeDir:
		header.Typeflag = tar.TypeDir
		if err := p.writeHeader(header); err != nil || !withEntries {
			return err
		}
		return p.addEntries(name)
	}
	return nil
}

func (p patchWriter) writeHeader(header *tar.Header) error {
	if err := p.out.WriteHeader(header); err != nil {
		return fmt.Errorf("write a header: %w", err)
	}
	return nil
}

func (p patchWriter) addEntries(name string) error {
	dir, err := p.root.OpenFile(name, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	names, err := dir.Readdirnames(-1)
	dir.Close()
	if err != nil {
		return err
	}
	slices.Sort(names)
	for _, child := range names {
		if err := p.add(path.Join(name, child), true); err != nil {
			return err
		}
	}
	return nil
}

func (p patchWriter) addFile(header *tar.Header) error {
	// A program that the job has left running could have put a pipe there.
	file, err := p.root.OpenFile(header.Name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := p.writeHeader(header); err != nil {
		return err
	}
	if _, err := io.CopyN(p.out, file, header.Size); err != nil {
		return fmt.Errorf("copy %s: %w", header.Name, err)
	}
	return nil
}

// ApplyPatch changes the checkout in dir, where no program may be running. It writes nothing outside dir.
func ApplyPatch(patch io.Reader, dir string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	unzipped, err := gzip.NewReader(patch)
	if err != nil {
		return fmt.Errorf("open the patch: %w", err)
	}
	in := tar.NewReader(unzipped)
	var directories []*tar.Header
	for {
		header, err := in.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return fmt.Errorf("read the patch: %w", err)
		}
		if err := applyEntry(root, header, in); err != nil {
			return fmt.Errorf("restore %.300q: %w", header.Name, err)
		}
		if header.Typeflag == tar.TypeDir {
			directories = append(directories, header)
		}
	}
	// The checksum comes after the last entry.
	if _, err := io.Copy(io.Discard, unzipped); err != nil {
		return fmt.Errorf("read the patch: %w", err)
	}
	// Each new entry has changed its directory's time.
	for _, header := range directories {
		if err := root.Chtimes(header.Name, time.Time{}, header.ModTime); err != nil {
			return err
		}
	}
	return nil
}

func applyEntry(root *os.Root, header *tar.Header, content io.Reader) error {
	name, perm := header.Name, header.FileInfo().Mode().Perm()
	switch header.Typeflag {
	case removal:
		return root.RemoveAll(name)
	case tar.TypeSymlink:
		return replace(root, name, func() error { return root.Symlink(header.Linkname, name) })
	case tar.TypeDir:
		if err := root.Mkdir(name, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
		return root.Chmod(name, perm|0o700)
	case tar.TypeReg:
		return replace(root, name, func() error {
			file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
			if err != nil {
				return err
			}
			buffer := buffers.Get().(*[32 << 10]byte)
			defer buffers.Put(buffer)
			_, err = io.CopyBuffer(plainWriter{file}, content, buffer[:])
			return errors.Join(err, file.Chmod(perm), file.Close(), root.Chtimes(name, time.Time{}, header.ModTime))
		})
	}
	return errors.New("it is no file, link or directory")
}

// replace calls create, and if something is in the way, removes that rather than write through it.
func replace(root *os.Root, name string, create func() error) error {
	if err := create(); !errors.Is(err, fs.ErrExist) {
		return err
	}
	if err := root.RemoveAll(name); err != nil {
		return err
	}
	return create()
}
