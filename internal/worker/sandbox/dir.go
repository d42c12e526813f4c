package sandbox

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"furrow/internal/core/fault"
)

// Dir is a directory that a run can write, but not replace, as an unconfined process must handle it:
// no link that the run has left is followed out of it. The methods take absolute paths below it.
type Dir string

func (d Dir) use(path string, f func(root *os.Root, name string) error) error {
	name, err := filepath.Rel(string(d), path)
	if err != nil {
		return fmt.Errorf("locate a file in the run's directory: %w", err)
	}
	root, err := os.OpenRoot(string(d))
	if err != nil {
		return err
	}
	defer root.Close()
	return f(root, name)
}

// Open opens a regular file. A pipe would never end.
func (d Dir) Open(path string) (f *os.File, err error) {
	err = d.use(path, func(root *os.Root, name string) (err error) {
		f, err = root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
		return err
	})
	if err != nil {
		return nil, err
	}
	return regular(f, path)
}

// regular returns a file if it is a regular one, and otherwise closes it.
func regular(f *os.File, path string) (*os.File, error) {
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
		f.Close()
		return nil, fmt.Errorf("%s is not a regular file", path)
	}
	return f, nil
}

// readRegular returns the content of a regular file anywhere.
func readRegular(path string) ([]byte, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err == nil {
		f, err = regular(f, path)
	}
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return readBounded(f)
}

// ReadFile returns the content of a regular file.
func (d Dir) ReadFile(path string) ([]byte, error) {
	f, err := d.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return readBounded(f)
}

// largestFile is the size of the largest file that is read into memory. The reader is outside the run's limits,
// and a sparse file of any size costs the run no disk.
const largestFile = 2 << 30

func readBounded(f *os.File) ([]byte, error) {
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	var content []byte
	if info.Size() <= largestFile {
		// The file may grow while it is read.
		content, err = io.ReadAll(io.LimitReader(f, largestFile+1))
	}
	if info.Size() > largestFile || len(content) > largestFile {
		return nil, fault.New(fault.TooLarge, "%s is over the limit of %d GiB for a file that Furrow reads",
			f.Name(), largestFile>>30)
	}
	if err != nil {
		return nil, fmt.Errorf("read a run's file: %w", err)
	}
	return content, nil
}

// replace calls create once its place is free, and its directory made.
func (d Dir) replace(path string, create func(root *os.Root, name string) error) error {
	return d.use(path, func(root *os.Root, name string) error {
		if err := errors.Join(root.RemoveAll(name), root.MkdirAll(filepath.Dir(name), 0o755)); err != nil {
			return err
		}
		return create(root, name)
	})
}

// Create makes a new file, in place of whatever is there, and opens it for writing.
func (d Dir) Create(path string, mode fs.FileMode) (f *os.File, err error) {
	err = d.replace(path, func(root *os.Root, name string) (err error) {
		f, err = root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
		return err
	})
	return f, err
}

// WriteFile makes a new file, in place of whatever is there.
func (d Dir) WriteFile(path string, data []byte, mode fs.FileMode) error {
	f, err := d.Create(path, mode)
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	return errors.Join(err, f.Close())
}

// Symlink makes path a link to target, in place of whatever is there.
func (d Dir) Symlink(target, path string) error {
	return d.replace(path, func(root *os.Root, name string) error { return root.Symlink(target, name) })
}

// RemoveAll removes a file or tree, if it exists.
func (d Dir) RemoveAll(path string) error { return d.use(path, (*os.Root).RemoveAll) }

// Rename moves a file or tree within the directory.
func (d Dir) Rename(from, to string) error {
	newName, err := filepath.Rel(string(d), to)
	if err != nil {
		return fmt.Errorf("locate the new name in the run's directory: %w", err)
	}
	return d.use(from, func(root *os.Root, name string) error { return root.Rename(name, newName) })
}
