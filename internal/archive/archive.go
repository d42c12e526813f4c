// Package archive packs and unpacks source trees. It turns a tar.gz into a tree.Tree, and back.
//
// An archive that is corrupt, or that would reach outside its tree, is refused with fault.Invalid;
// one that passes a limit, with fault.TooLarge. A failure to read or write is a plain error.
package archive

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"

	"furrow/internal/core/fault"
)

// Limits bounds an archive. A field left zero takes its value from DefaultLimits.
type Limits struct {
	Packed   int64 // bytes of the archive itself
	Unpacked int64 // bytes of all its files together
	Entries  int   // files, links and directories, implied ones included
}

// DefaultLimits applies where no other limit is given.
var DefaultLimits = Limits{Packed: 256 << 20, Unpacked: 2 << 30, Entries: 200_000}

// OrDefault fills in the fields that are zero.
func (l Limits) OrDefault() Limits {
	return Limits{
		Packed:   cmp.Or(l.Packed, DefaultLimits.Packed),
		Unpacked: cmp.Or(l.Unpacked, DefaultLimits.Unpacked),
		Entries:  cmp.Or(l.Entries, DefaultLimits.Entries),
	}
}

// CheckPacked refuses an archive of the given size if it is over the limit.
func (l Limits) CheckPacked(size int64) error {
	if limit := l.OrDefault().Packed; size > limit {
		return tooLarge("is larger than the limit of %s", byteSize(limit))
	}
	return nil
}

// Digest names content: "sha256:" and the hash in hexadecimal.
func Digest(data []byte) string {
	sum := sha256.Sum256(data)
	return "sha256:" + hex.EncodeToString(sum[:])
}

// ReadAll reads an archive into memory, and stops as soon as it is over the limit.
func ReadAll(r io.Reader, limits Limits) ([]byte, error) {
	data, err := io.ReadAll(limits.Meter(r))
	return data, inStep("read the archive", err)
}

// Meter returns a reader of an archive that fails as soon as the archive is over the limit.
func (l Limits) Meter(r io.Reader) io.Reader { return &meter{r: r, check: l.CheckPacked} }

// inStep names the step in which err occurred. A fault, such as a passed limit, is for users and keeps its own words.
func inStep(step string, err error) error {
	if err == nil || fault.CodeOf(err) != "" {
		return err
	}
	return fmt.Errorf("%s: %w", step, err)
}

// meter fails once check refuses the number of bytes read. It remembers why it failed,
// so that a broken connection or a limit is not mistaken for corrupt data.
type meter struct {
	r     io.Reader
	check func(total int64) error
	total int64
	err   error
}

func (m *meter) Read(p []byte) (int, error) {
	if m.err != nil {
		return 0, m.err
	}
	n, err := m.r.Read(p)
	m.total += int64(n)
	m.err = m.check(m.total)
	if m.err != nil {
		return 0, m.err
	}
	if err != io.EOF {
		m.err = err
	}
	return n, err
}

func tooLarge(format string, args ...any) error {
	return fault.New(fault.TooLarge, "the archive %s; leave out files that the configuration does not need",
		fmt.Sprintf(format, args...))
}

func tooLargeUnpacked(l Limits) error {
	return tooLarge("unpacks to more than the limit of %s", byteSize(l.Unpacked))
}

func corrupt(format string, err error) error {
	return fault.New(fault.Invalid, "the archive is corrupt, truncated or not a %s (%v); create it again", format, err)
}

func badEntry(name, format string, args ...any) error {
	return fault.New(fault.Invalid, "entry %.300q %s", name, fmt.Sprintf(format, args...))
}

func byteSize(n int64) string {
	for i, unit := range []string{"GiB", "MiB", "KiB"} {
		if size := int64(1) << (30 - 10*i); n >= size && n%size == 0 {
			return fmt.Sprintf("%d %s", n/size, unit)
		}
	}
	return fmt.Sprintf("%d bytes", n)
}
