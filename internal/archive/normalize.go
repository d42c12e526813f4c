package archive

import (
	"archive/tar"
	"bytes"
	"compress/bzip2"
	"errors"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/ulikunitz/xz"

	"furrow/internal/core/fault"
	"furrow/internal/lfs"
)

const (
	gzipMagic  = "\x1f\x8b"
	zipMagic   = "PK"
	bzip2Magic = "BZh"
	xzMagic    = "\xfd7zXZ\x00"
)

// MagicLength is how much of its beginning tells a file's format.
const MagicLength = len(xzMagic)

// Recognizes reports whether a file that begins with head has a format that Normalize reads.
func Recognizes(head []byte) bool {
	for _, magic := range []string{gzipMagic, zipMagic, bzip2Magic, xzMagic} {
		if bytes.HasPrefix(head, []byte(magic)) {
			return true
		}
	}
	return false
}

// Normalize returns a zip, tar.gz, tar.bz2 or tar.xz, told apart by content, as a tar.gz that passes Check.
func Normalize(data []byte, limits Limits) ([]byte, error) {
	if err := limits.CheckPacked(int64(len(data))); err != nil {
		return nil, err
	}
	switch {
	case bytes.HasPrefix(data, []byte(gzipMagic)):
		if err := Check(bytes.NewReader(data), limits); err != nil {
			return nil, err
		}
		return data, nil
	case bytes.HasPrefix(data, []byte(zipMagic)):
		return fromZip(data, limits.OrDefault())
	case bytes.HasPrefix(data, []byte(bzip2Magic)):
		return fromTar(bzip2.NewReader(bytes.NewReader(data)), "tar.bz2", limits.OrDefault())
	case bytes.HasPrefix(data, []byte(xzMagic)):
		plain, err := xz.NewReader(bytes.NewReader(data))
		if err != nil {
			return nil, corrupt("tar.xz", err)
		}
		return fromTar(plain, "tar.xz", limits.OrDefault())
	case lfs.IsPointer(data):
		return nil, fault.New(fault.Invalid,
			"the content is a git LFS pointer, not the archive itself; name the address that serves the file")
	}
	return nil, fault.New(fault.Invalid,
		"the content is neither a zip nor a tar.gz, tar.bz2 or tar.xz archive; "+
			"check that the address names the archive itself")
}

// fromTar compresses the stream of a tar file, which was in the given format, with gzip.
func fromTar(plain io.Reader, format string, limits Limits) ([]byte, error) {
	bounded := &meter{r: plain, check: func(total int64) error {
		if total-int64(limits.Entries)*entryOverhead > limits.Unpacked {
			return tooLargeUnpacked(limits)
		}
		return nil
	}}
	out := Buffer{Limits: limits}
	packed := gzip.NewWriter(&out)
	_, err := io.Copy(packed, bounded)
	if err == nil {
		err = packed.Close()
	}
	if refusal, ok := errors.AsType[*fault.Error](err); ok {
		return nil, refusal
	}
	if err != nil {
		return nil, corrupt(format, err)
	}
	return Normalize(out.Bytes(), limits)
}

// HasLFSPointer reports whether a tar.gz holds a git LFS pointer.
func HasLFSPointer(r io.Reader, limits Limits) (bool, error) {
	found := false
	err := newTree(limits.OrDefault()).read(r, func(h *tar.Header, _ *node, content io.Reader) error {
		if !lfs.CouldBePointer(h.Size) {
			return nil
		}
		data, err := io.ReadAll(content)
		found = found || lfs.IsPointer(data)
		return inStep("look for an LFS pointer", err)
	})
	return found, err
}
