package written

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// Restore comes after init, and puts an archive's files into the tree. Whatever is there already wins.
// replaced are the directories of modules that init has replaced with other code, which ends their written files
// as it would in a plain checkout.
func (m Module) Restore(packed io.Reader, replaced []string) error {
	zipped, err := gzip.NewReader(packed)
	if err != nil {
		return fmt.Errorf("open the archive: %w", err)
	}
	archive := tar.NewReader(zipped)
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("read the archive: %w", err)
		}
		name := path.Clean(header.Name)
		if !m.hasRoomFor(name, replaced) {
			continue
		}
		if err := m.restoreFile(path.Join(m.Dir, name), header, archive); err != nil {
			return fmt.Errorf("restore %s: %w", name, err)
		}
	}
}

// hasRoomFor reports whether the path may be written, is free, and has only directories on the way to it.
func (m Module) hasRoomFor(name string, replaced []string) bool {
	place := path.Join(m.Dir, name)
	if path.IsAbs(name) || !filepath.IsLocal(place) || !keepable(name) {
		return false
	}
	if dir, _, ok := inModules(name); ok {
		if _, err := m.Tree.Lstat(path.Join(m.Dir, dir)); err != nil || slices.Contains(replaced, dir) {
			return false
		}
	}
	way := ""
	for element := range strings.SplitSeq(place, "/") {
		way = path.Join(way, element)
		info, err := m.Tree.Lstat(way)
		if err != nil || !info.IsDir() {
			return errors.Is(err, fs.ErrNotExist)
		}
	}
	return false
}

func (m Module) restoreFile(place string, header *tar.Header, content io.Reader) error {
	if err := m.Tree.MkdirAll(path.Dir(place), 0o755); err != nil {
		return err
	}
	mode := header.FileInfo().Mode().Perm()
	switch header.Typeflag {
	case tar.TypeSymlink:
		return m.Tree.Symlink(header.Linkname, place)
	case tar.TypeDir:
		// The files that follow must be able to go in.
		return errors.Join(m.Tree.Mkdir(place, 0o700), m.Tree.Chmod(place, mode|0o700))
	}
	file, err := m.Tree.OpenFile(place, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Chmod(mode), file.Close(), m.Tree.Chtimes(place, time.Time{}, header.ModTime))
}
