package written

import (
	"archive/tar"
	"cmp"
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
	"syscall"
)

// File is a file, link or directory that a run has added to its tree.
type File struct {
	// Name starts at the root module.
	Name string
	info fs.FileInfo
}

func (f File) size() int64 {
	if f.info.Mode().IsRegular() {
		return f.info.Size()
	}
	return 0
}

// Module is a root module within a tree. Nothing outside the tree is read or written, whatever links it holds.
type Module struct {
	Tree *os.Root
	// Dir is the root module's path in the tree.
	Dir string
}

// Find lists what may be kept at and below the added paths, which start at the top of the tree.
// It passes over the files for which given is true, such as a downloaded module's own.
func (m Module) Find(added []string, given func(name string) bool) ([]File, error) {
	var found []File
	var visit func(place string) error
	visit = func(place string) error {
		name, err := filepath.Rel(m.Dir, place)
		if err != nil {
			return fmt.Errorf("find the way from the root module: %w", err)
		}
		if !keepable(name) && !leadsToModules(name) {
			return nil
		}
		info, err := m.Tree.Lstat(place)
		if err != nil {
			return err
		}
		special := info.Mode().Type()&^(fs.ModeDir|fs.ModeSymlink) != 0
		if keepable(name) && !special && !given(name) {
			found = append(found, File{Name: name, info: info})
		}
		if !info.IsDir() {
			return nil
		}
		entries, err := fs.ReadDir(m.Tree.FS(), place)
		for _, e := range entries {
			err = errors.Join(err, visit(path.Join(place, e.Name())))
		}
		return err
	}
	var problems error
	for _, place := range added {
		problems = errors.Join(problems, visit(place))
	}
	return found, problems
}

// smallFile is the size up to which a file is kept before any larger one, however old it is.
const smallFile = 1 << 20

// Choose splits files into those that fit the limits and those that do not. A key must not make way for an installed
// package, nor today's build for last year's. So paths near the top go first, then small files, then new ones.
func Choose(files []File, limits Limits) (kept, left []File) {
	files = slices.Clone(files)
	slices.SortStableFunc(files, func(a, b File) int { return depth(a.Name) - depth(b.Name) })
	if len(files) > limits.Entries {
		left = slices.Clone(files[limits.Entries:])
		files = files[:limits.Entries]
	}
	slices.SortStableFunc(files, func(a, b File) int {
		if a.size() <= smallFile || b.size() <= smallFile {
			return cmp.Compare(a.size(), b.size())
		}
		return b.info.ModTime().Compare(a.info.ModTime())
	})
	room := limits.Bytes
	for _, f := range files {
		if f.size() > room {
			left = append(left, f)
			continue
		}
		room -= f.size()
		kept = append(kept, f)
	}
	slices.SortFunc(kept, func(a, b File) int { return strings.Compare(a.Name, b.Name) })
	return kept, left
}

func depth(name string) int {
	if _, rest, ok := inModules(name); ok {
		name = rest
	}
	return strings.Count(name, "/")
}

// Pack writes the archive of the files. It returns those that it may not read, and leaves them out.
func (m Module) Pack(w io.Writer, files []File) (unreadable []File, err error) {
	zipped, _ := gzip.NewWriterLevel(w, gzip.BestSpeed) // The level is valid.
	archive := tar.NewWriter(zipped)
	for _, f := range files {
		err := m.packFile(archive, f)
		if errors.Is(err, fs.ErrPermission) {
			unreadable = append(unreadable, f)
		} else if err != nil {
			return nil, fmt.Errorf("pack %s: %w", f.Name, err)
		}
	}
	return unreadable, errors.Join(archive.Close(), zipped.Close())
}

func (m Module) packFile(archive *tar.Writer, f File) (err error) {
	place := path.Join(m.Dir, f.Name)
	// Only the PAX format has times finer than a second.
	header := &tar.Header{
		Format: tar.FormatPAX, Name: f.Name, Mode: int64(f.info.Mode().Perm()), ModTime: f.info.ModTime(), Size: f.size(),
	}
	var content io.Reader = strings.NewReader("")
	switch f.info.Mode().Type() {
	case fs.ModeDir:
		header.Typeflag = tar.TypeDir
	case fs.ModeSymlink:
		header.Typeflag = tar.TypeSymlink
		header.Linkname, err = m.Tree.Readlink(place)
		if err != nil {
			return err
		}
	default:
		header.Typeflag = tar.TypeReg
		// A program that the apply has left running could have put a pipe there.
		file, err := m.Tree.OpenFile(place, os.O_RDONLY|syscall.O_NONBLOCK, 0)
		if err != nil {
			return err
		}
		defer file.Close()
		content = file
	}
	if err := archive.WriteHeader(header); err != nil {
		return fmt.Errorf("write the header: %w", err)
	}
	if _, err := io.CopyN(archive, content, header.Size); err != nil {
		return fmt.Errorf("copy the content: %w", err)
	}
	return nil
}
