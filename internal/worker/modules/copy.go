package modules

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
)

// Copy puts the files of modules into an empty directory. Unlike os.CopyFS it keeps their exact permissions,
// which are part of their tree's digest, and of any zip that a plan makes of them.
func Copy(into *os.Root, from fs.FS) error {
	err := fs.WalkDir(from, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return fmt.Errorf("read the permissions: %w", err)
		}
		switch {
		case entry.IsDir():
			return errors.Join(into.Mkdir(name, 0o700), into.Chmod(name, info.Mode().Perm()))
		case entry.Type() == fs.ModeSymlink:
			target, err := fs.ReadLink(from, name)
			if err != nil {
				return fmt.Errorf("read a link: %w", err)
			}
			return into.Symlink(target, name)
		}
		return copyFile(into, from, name, info.Mode().Perm())
	})
	if err != nil {
		return fmt.Errorf("copy the modules: %w", err)
	}
	return nil
}

func copyFile(into *os.Root, from fs.FS, name string, perm fs.FileMode) error {
	source, err := from.Open(name)
	if err != nil {
		return fmt.Errorf("read a file: %w", err)
	}
	defer source.Close()
	file, err := into.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, source)
	return errors.Join(err, file.Chmod(perm), file.Close())
}
