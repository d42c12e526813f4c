package archive

import (
	"archive/tar"
	"bufio"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"

	"furrow/internal/core/fault"
)

// entryOverhead is more than the headers and padding of any ordinary entry.
const entryOverhead = 8 << 10

// Check makes every refusal that Unpack would, and writes nothing.
func Check(r io.Reader, limits Limits) error {
	t := newTree(limits.OrDefault())
	if err := t.read(r, func(*tar.Header, *node, io.Reader) error { return nil }); err != nil {
		return err
	}
	return t.checkLinks()
}

// read adds the entries of a tar.gz to the tree, and calls visit with each one that is admitted.
func (t *tree) read(r io.Reader, visit func(h *tar.Header, n *node, content io.Reader) error) error {
	packed := &meter{r: r, check: t.limits.CheckPacked}
	// Headers and trailing padding belong to no file, yet could inflate without end.
	unpacked := &meter{r: &gzipStream{r: bufio.NewReader(packed)}, check: func(total int64) error {
		if total-int64(t.entries)*entryOverhead-(4<<20) > t.limits.Unpacked {
			return tooLargeUnpacked(t.limits)
		}
		return nil
	}}
	explain := func(err error) error {
		if fault.CodeOf(packed.err) != "" {
			return packed.err
		}
		if packed.err != nil {
			return fmt.Errorf("read archive: %w", packed.err)
		}
		if fault.CodeOf(unpacked.err) != "" {
			return unpacked.err
		}
		return corrupt("tar.gz", err)
	}

	entries := tar.NewReader(unpacked)
	for {
		h, err := entries.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return explain(err)
		}
		if h.Typeflag == tar.TypeXGlobalHeader {
			continue // git archive notes the commit here
		}
		n, err := t.add(h)
		if err != nil {
			return err
		}
		content := &meter{r: entries, check: func(int64) error { return nil }}
		if err = visit(h, n, content); err == nil {
			_, err = io.Copy(io.Discard, content)
		}
		if content.err != nil {
			return explain(content.err)
		}
		if err != nil {
			return fmt.Errorf("unpack %q: %w", h.Name, err)
		}
	}
	// The checksum comes after the last entry.
	if _, err := io.Copy(io.Discard, unpacked); err != nil {
		return explain(err)
	}
	if unpacked.total == 0 {
		return explain(errors.New("it is empty"))
	}
	return nil
}

// gzipStream reads gzip members to the end of its input. Unlike gzip.Reader,
// it accepts the zeros that BSD tar adds after them when it writes to a pipe.
type gzipStream struct {
	r        *bufio.Reader
	member   gzip.Reader
	inMember bool
}

func (s *gzipStream) Read(p []byte) (int, error) {
	if !s.inMember {
		for b := byte(0); b == 0; {
			var err error
			b, err = s.r.ReadByte()
			if err != nil {
				return 0, err
			}
		}
		if err := s.r.UnreadByte(); err != nil {
			return 0, err
		}
		if err := s.member.Reset(s.r); errors.Is(err, io.EOF) {
			return 0, io.ErrUnexpectedEOF
		} else if err != nil {
			return 0, err
		}
		s.member.Multistream(false)
		s.inMember = true
	}
	n, err := s.member.Read(p)
	if errors.Is(err, io.EOF) {
		s.inMember = false
		err = nil
	}
	return n, err
}
