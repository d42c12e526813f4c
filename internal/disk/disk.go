// Package disk tells whether a disk is full, and sets room aside on it.
package disk

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"

	"github.com/dustin/go-humanize"
)

// MinFree is the room below which a server's or a worker's disk counts as full.
const MinFree = 16 << 20

// Full reports whether an error comes from a lack of room: on the disk, in a quota, or under a limit on a file's size.
func Full(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) || errors.Is(err, syscall.EFBIG)
}

// Require returns an error that is Full unless the disk of a path has that many bytes free. It costs one system call.
func Require(path string, size int64) error {
	room, known := Free(path)
	if !known || room >= size {
		return nil
	}
	return fmt.Errorf("%w: only %s is free under %s", syscall.ENOSPC, humanize.IBytes(uint64(room)), path)
}

// Probe returns an error if a directory's disk has less than MinFree, or does not take a small file.
// A directory that is absent, or closed to this user, says nothing about its disk.
func Probe(dir string) error {
	if err := Require(dir, MinFree); err != nil {
		return err
	}
	file, err := os.CreateTemp(dir, ".probe-*")
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		return nil
	}
	if err != nil {
		return err
	}
	_, err = file.Write(make([]byte, 4096))
	return errors.Join(err, file.Close(), os.Remove(file.Name()))
}

// Reservation gives a file blocks past its end, without changing its length. Appending to it then works
// on a full disk, until it is truncated. Where the file system cannot do that, the room is only checked.
type Reservation struct {
	Path string
	// end is the offset up to which the file has blocks.
	end int64
}

// Keep makes sure of that many bytes past the file's present end, and creates the file if need be.
func (r *Reservation) Keep(size int64) error {
	file, err := os.OpenFile(r.Path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	// Only what is lacking is asked for, because tmpfs takes back the whole range of a request that fails.
	from, to := max(r.end, info.Size()), info.Size()+size
	if from >= to {
		return nil
	}
	err = allocate(file, from, to-from)
	if errors.Is(err, errors.ErrUnsupported) {
		return Require(r.Path, size)
	}
	if err != nil {
		return &fs.PathError{Op: "reserve room for", Path: r.Path, Err: err}
	}
	r.end = to
	return nil
}

// Reserve makes a Reservation that will not be renewed.
func Reserve(path string, size int64) error { return (&Reservation{Path: path}).Keep(size) }

// Ballast takes room on a directory's disk, until it is closed or its process ends.
func Ballast(dir string, size int64) (io.Closer, error) {
	file, err := os.CreateTemp(dir, ".ballast-*")
	if err != nil {
		return nil, err
	}
	if err := errors.Join(Reserve(file.Name(), size), os.Remove(file.Name())); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}
