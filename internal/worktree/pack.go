package worktree

import (
	"archive/tar"
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"

	"furrow/internal/archive"
)

// Pack returns a tar.gz of the tracked files as they are now, and of the new ones that git does not ignore. Modes and
// line ends are those that a commit would have, so a file that nobody has edited equals the one that is committed.
func (c Checkout) Pack(ctx context.Context) ([]byte, error) {
	files, err := c.files(ctx, "")
	if err != nil {
		return nil, err
	}
	slices.SortFunc(files, func(a, b file) int { return strings.Compare(a.name, b.name) })
	root, err := os.OpenRoot(c.Dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()

	var packed archive.Buffer
	zipped := gzip.NewWriter(&packed)
	out := tar.NewWriter(zipped)
	for _, f := range files {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if err := f.write(out, root); err != nil {
			return nil, fmt.Errorf("pack %s: %w", f.name, err)
		}
	}
	if err := out.Close(); err != nil {
		return nil, fmt.Errorf("end the archive: %w", err)
	}
	if err := zipped.Close(); err != nil {
		return nil, fmt.Errorf("compress the archive: %w", err)
	}
	return packed.Bytes(), nil
}

func (f file) write(out *tar.Writer, root *os.Root) error {
	header, content, err := f.open(root)
	if err != nil {
		return err
	}
	defer content.Close()
	if err := out.WriteHeader(header); err != nil {
		return fmt.Errorf("write its header: %w", err)
	}
	if _, err := io.Copy(out, content); err != nil {
		return fmt.Errorf("copy it: %w", err)
	}
	return nil
}

func (f file) open(root *os.Root) (*tar.Header, io.ReadCloser, error) {
	if f.link {
		target, err := root.Readlink(f.name)
		header := &tar.Header{Typeflag: tar.TypeSymlink, Name: f.name, Mode: 0o777, Linkname: filepath.ToSlash(target)}
		return header, io.NopCloser(strings.NewReader("")), err
	}
	header := &tar.Header{Typeflag: tar.TypeReg, Name: f.name, Mode: 0o644}
	if f.executable {
		header.Mode = 0o755
	}
	if f.crlf {
		text, err := root.ReadFile(f.name)
		text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
		header.Size = int64(len(text))
		return header, io.NopCloser(bytes.NewReader(text)), err
	}
	info, err := root.Stat(f.name)
	if err != nil {
		return nil, nil, err
	}
	header.Size = info.Size()
	content, err := root.Open(f.name)
	return header, content, err
}
