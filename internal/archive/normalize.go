package archive

import (
	"bufio"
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
	out := Buffer{Limits: limits}
	if err := Convert(&out, io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))), limits); err != nil {
		return nil, err
	}
	if err := Check(bytes.NewReader(out.Bytes()), limits); err != nil {
		return nil, err
	}
	return out.Bytes(), nil
}

// Convert streams an archive of any format that Normalize reads as a tar.gz, which is yet to be checked.
func Convert(w io.Writer, packed *io.SectionReader, limits Limits) error {
	if err := limits.CheckPacked(packed.Size()); err != nil {
		return err
	}
	data := bufio.NewReader(packed)
	head, _ := data.Peek(lfs.MaxPointer + 1) // An archive may be shorter.
	switch {
	case bytes.HasPrefix(head, []byte(gzipMagic)):
		_, err := io.Copy(w, data)
		return inStep("copy the archive", err)
	case bytes.HasPrefix(head, []byte(zipMagic)):
		return fromZip(w, packed, limits.OrDefault())
	case bytes.HasPrefix(head, []byte(bzip2Magic)):
		return fromTar(w, bzip2.NewReader(data), "tar.bz2", limits.OrDefault())
	case bytes.HasPrefix(head, []byte(xzMagic)):
		plain, err := xz.NewReader(data)
		if err != nil {
			return corrupt("tar.xz", err)
		}
		return fromTar(w, plain, "tar.xz", limits.OrDefault())
	case lfs.IsPointer(head):
		return fault.New(fault.Invalid,
			"the content is a git LFS pointer, not the archive itself; name the address that serves the file")
	}
	return fault.New(fault.Invalid,
		"the content is neither a zip nor a tar.gz, tar.bz2 or tar.xz archive; "+
			"check that the address names the archive itself")
}

// fromTar compresses the stream of a tar file, which was in the given format, with gzip.
func fromTar(w io.Writer, plain io.Reader, format string, limits Limits) error {
	bounded := &meter{r: plain, check: func(total int64) error {
		if total-int64(limits.Entries)*entryOverhead > limits.Unpacked {
			return tooLargeUnpacked(limits)
		}
		return nil
	}}
	packed := gzip.NewWriter(w)
	_, err := io.Copy(packed, bounded)
	if err == nil {
		err = packed.Close()
	}
	if refusal, ok := errors.AsType[*fault.Error](err); ok {
		return refusal
	}
	if err != nil {
		return corrupt(format, err)
	}
	return nil
}
