// Package atomicfile writes files that are whole or absent, whenever the writer dies.
package atomicfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
)

// Write replaces a file, and does not return until that would survive a power cut.
func Write(path string, data []byte, mode fs.FileMode) error {
	return WriteFrom(path, mode, writing(data))
}

// WriteFrom is Write for what fill writes. If that fails, the file stays as it was.
func WriteFrom(path string, mode fs.FileMode, fill func(io.Writer) error) error {
	if err := replace(path, fill, mode, (*os.File).Sync); err != nil {
		return err
	}
	return SyncDir(filepath.Dir(path))
}

// WriteUnsynced replaces a file that may be lost with its machine.
func WriteUnsynced(path string, data []byte, mode fs.FileMode) error {
	return replace(path, writing(data), mode, func(*os.File) error { return nil })
}

func writing(data []byte) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := w.Write(data)
		if err != nil {
			return fmt.Errorf("fill the temporary file: %w", err)
		}
		return nil
	}
}

func replace(path string, fill func(io.Writer) error, mode fs.FileMode, flush func(*os.File) error) error {
	f, err := os.CreateTemp(filepath.Dir(path), ".tmp-*")
	if err != nil {
		return err
	}
	if err = errors.Join(fill(f), f.Chmod(mode), flush(f), f.Close()); err == nil {
		err = os.Rename(f.Name(), path)
	}
	if err != nil {
		os.Remove(f.Name())
	}
	return err
}

// SyncDir makes a directory's entries survive a power cut.
func SyncDir(dir string) error {
	if runtime.GOOS == "windows" {
		return nil // It cannot sync a directory.
	}
	d, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(d.Sync(), d.Close())
}
