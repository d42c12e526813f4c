package archive

import (
	"archive/tar"
	"bufio"
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/klauspost/compress/gzip"
)

// PackOptions adjusts Pack.
type PackOptions struct {
	// Skip leaves out an entry and all below it. rel is its slash-separated path in the tree.
	Skip func(rel string, d fs.DirEntry) bool
	// OutsideLinks permits symbolic links that lead outside. They are stored as links.
	OutsideLinks bool
}

// Pack writes dir as a tar.gz. The same tree always gives the same bytes: entries are sorted and have
// no times or owners. Permissions, empty directories and symbolic links are kept. Sockets, pipes and
// devices have no content, and are left out. A tree that is refused writes nothing.
func Pack(w io.Writer, dir string, opts PackOptions) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	headers, err := list(nil, root, ".", opts.Skip)
	if err != nil {
		return err
	}
	if err := admit(headers, opts.OutsideLinks); err != nil {
		return err
	}
	return write(w, headers, func(i int) (io.ReadCloser, error) { return root.Open(headers[i].Name) })
}

// PackFiles writes a tar.gz of files, which are keyed by slash-separated path.
// The same files always give the same bytes.
func PackFiles(w io.Writer, files map[string][]byte) error {
	names := slices.Sorted(maps.Keys(files))
	headers := make([]*tar.Header, len(names))
	for i, name := range names {
		headers[i] = &tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: 0o644, Size: int64(len(files[name]))}
	}
	if err := admit(headers, false); err != nil {
		return err
	}
	return write(w, headers, func(i int) (io.ReadCloser, error) {
		return io.NopCloser(bytes.NewReader(files[names[i]])), nil
	})
}

// list appends a header for everything below dir.
func list(
	headers []*tar.Header, root *os.Root, dir string, skip func(string, fs.DirEntry) bool,
) ([]*tar.Header, error) {
	f, err := root.Open(dir)
	if err != nil {
		return nil, err
	}
	entries, err := f.ReadDir(-1)
	f.Close()
	if err != nil {
		return nil, err
	}
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	for _, entry := range entries {
		name := path.Join(dir, entry.Name())
		if skip != nil && skip(name, entry) {
			continue
		}
		info, err := entry.Info()
		if err != nil {
			return nil, fmt.Errorf("inspect a file to pack: %w", err)
		}
		h := &tar.Header{Name: name, Mode: int64(info.Mode().Perm())}
		if runtime.GOOS == "windows" {
			// Windows has no permission bits, so use those that a git checkout has on other systems.
			h.Mode = 0o644
			if info.IsDir() {
				h.Mode = 0o755
			}
		}
		switch info.Mode().Type() {
		case 0:
			h.Typeflag = tar.TypeReg
			h.Size = info.Size()
			headers = append(headers, h)
		case fs.ModeSymlink:
			h.Typeflag = tar.TypeSymlink
			h.Mode = 0o777
			h.Linkname, err = root.Readlink(name)
			h.Linkname = filepath.ToSlash(h.Linkname)
			headers = append(headers, h)
		case fs.ModeDir:
			h.Typeflag = tar.TypeDir
			headers, err = list(append(headers, h), root, name, skip)
		case fs.ModeIrregular, fs.ModeIrregular | fs.ModeDir:
			// Refuse the entry rather than skip it: it has content, and a plan without that content could destroy
			// resources.
			err = fmt.Errorf("%s is a junction or a placeholder; put a plain copy in its place", name)
		}
		if err != nil {
			return nil, err
		}
	}
	return headers, nil
}

// admit refuses entries that could not be unpacked, whatever the limits.
func admit(headers []*tar.Header, outsideLinks bool) error {
	t := newTree(Limits{Unpacked: math.MaxInt64, Entries: math.MaxInt})
	for _, h := range headers {
		if _, err := t.add(h); err != nil {
			return err
		}
	}
	if outsideLinks {
		return nil
	}
	return t.checkLinks()
}

// packer is pooled because its tables take a megabyte, far more than most modules.
type packer struct {
	out  *bufio.Writer
	gzip *gzip.Writer
	buf  [32 << 10]byte
}

var packers = sync.Pool{New: func() any { return &packer{out: bufio.NewWriter(nil), gzip: gzip.NewWriter(nil)} }}

// write makes a tar.gz of headers. open gives the content of the regular file at an index.
func write(w io.Writer, headers []*tar.Header, open func(i int) (io.ReadCloser, error)) error {
	p := packers.Get().(*packer)
	defer packers.Put(p)
	defer p.out.Reset(nil)
	p.out.Reset(w)
	p.gzip.Reset(p.out)

	out := tar.NewWriter(p.gzip)
	for i, h := range headers {
		if h.Typeflag == tar.TypeDir {
			h.Name += "/"
		}
		err := out.WriteHeader(h)
		if err == nil && h.Typeflag == tar.TypeReg {
			var content io.ReadCloser
			content, err = open(i)
			if err == nil {
				// The wrapper hides the file's WriteTo method, so that the copy uses the pooled buffer.
				_, err = io.CopyBuffer(out, struct{ io.Reader }{content}, p.buf[:])
				content.Close()
			}
		}
		if err == nil {
			err = out.Flush() // notices a file that shrank
		}
		if err != nil {
			return fmt.Errorf("pack %q: %w", h.Name, err)
		}
	}
	if err := out.Close(); err != nil {
		return inStep("end the archive", err)
	}
	if err := p.gzip.Close(); err != nil {
		return inStep("compress the archive", err)
	}
	return inStep("write the archive", p.out.Flush())
}

// Buffer collects an archive in memory, and fails as soon as it is over the limit.
type Buffer struct {
	Limits Limits
	data   []byte
}

func (b *Buffer) Write(p []byte) (int, error) {
	if err := b.Limits.CheckPacked(int64(len(b.data) + len(p))); err != nil {
		return 0, err
	}
	b.data = append(b.data, p...)
	return len(p), nil
}

// Bytes returns what has been written.
func (b *Buffer) Bytes() []byte { return b.data }
