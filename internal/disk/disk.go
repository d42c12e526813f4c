// Package disk tells whether a disk is full, and sets room aside on it.
package disk

import (
	"errors"
	"fmt"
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
	room, known := free(path)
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

// Reserve gives a file the blocks for that many bytes past its end, without changing its length, and
// creates it if need be. Appending to it then works on a full disk, until it is truncated.
// Where the file system cannot do that, Reserve only checks that there is room now.
func Reserve(path string, size int64) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	err = allocate(file, info.Size(), size)
	if errors.Is(err, errors.ErrUnsupported) {
		return Require(path, size)
	}
	if err != nil {
		return &fs.PathError{Op: "reserve room for", Path: path, Err: err}
	}
	return nil
}
