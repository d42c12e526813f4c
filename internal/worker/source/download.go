package source

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"furrow/internal/archive"
	"furrow/internal/core/fault"
	"furrow/internal/core/tree"
)

// download reads an archive from the same response that gave its revision, so the two belong together.
// With no revision, the content's digest serves. size is negative if it is unknown.
func download(ctx context.Context, req Request, revision string, size int64, body io.Reader) (Result, error) {
	if revision != "" && revision == req.Known {
		return Result{Revision: revision}, nil
	}
	if err := req.Limits.CheckPacked(size); err != nil {
		return Result{}, err
	}
	files, err := newContentFile(req.Temp)
	if err != nil {
		return Result{}, err
	}
	defer files.close()
	digest, err := files.add(io.LimitReader(body, req.Limits.OrDefault().Packed+1))
	if err != nil {
		return Result{}, fmt.Errorf("the download broke off: %w", err)
	}
	if err := req.Limits.CheckPacked(files.size); err != nil {
		return Result{}, err
	}
	if err := verify(files.section(digest), req.Address.Checksum); err != nil {
		return Result{}, err
	}
	if revision == "" {
		revision = "sha256:" + digest.String()
		if revision == req.Known {
			return Result{Revision: revision}, nil
		}
	}
	t, err := split(files.section(digest), files, req.Limits)
	if err != nil {
		return Result{}, err
	}
	return req.store(ctx, Result{Revision: revision}, t)
}

// split unpacks an archive of any format into files, and returns its tree.
func split(packed *io.SectionReader, files *contentFile, limits archive.Limits) (tree.Tree, error) {
	tgz, converted := io.Pipe()
	done := make(chan struct{})
	go func() {
		defer close(done)
		converted.CloseWithError(archive.Convert(converted, packed, limits))
	}()
	t, err := archive.Split(tgz, limits, func(content io.Reader, _ int64) (tree.Digest, error) {
		return files.add(content)
	})
	tgz.Close()
	<-done
	if err != nil {
		return tree.Tree{}, err
	}
	return tree.NewBuilder(t).Finish(files)
}

// contentFile holds contents one after another, in a file that has no name and so cannot be left behind.
type contentFile struct {
	file   *os.File
	buffer *bufio.Writer
	size   int64
	places map[tree.Digest]struct{ offset, size int64 }
}

func newContentFile(dir string) (*contentFile, error) {
	file, err := os.CreateTemp(dir, "furrow-download-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	places := map[tree.Digest]struct{ offset, size int64 }{}
	return &contentFile{file: file, buffer: bufio.NewWriterSize(file, 64<<10), places: places}, nil
}

func (f *contentFile) add(content io.Reader) (tree.Digest, error) {
	digest, size, err := tree.SumOf(io.TeeReader(content, f.buffer))
	if err != nil {
		return tree.Digest{}, err
	}
	if err := f.buffer.Flush(); err != nil {
		return tree.Digest{}, fmt.Errorf("write a temporary file: %w", err)
	}
	f.places[digest] = struct{ offset, size int64 }{f.size, size}
	f.size += size
	return digest, nil
}

func (f *contentFile) section(d tree.Digest) *io.SectionReader {
	return io.NewSectionReader(f.file, f.places[d].offset, f.places[d].size)
}

// Open implements tree.Contents.
func (f *contentFile) Open(d tree.Digest) (io.ReadCloser, error) {
	if _, ok := f.places[d]; !ok {
		return nil, fault.New(fault.Invalid, "the download has no file with the digest %s", d)
	}
	return io.NopCloser(f.section(d)), nil
}

func (f *contentFile) close() { f.file.Close() }
