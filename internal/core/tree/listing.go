package tree

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
)

// The longest names that both Linux and macOS can create.
const (
	MaxPath = 1023
	MaxName = 255
)

// MaxListing is the largest encoding of one directory.
const MaxListing = 64 << 20

// maxTotal bounds sizes and counts, so that adding them cannot overflow.
const maxTotal = 1 << 50

const listingMagic = "furrow tree 1\n"

// Kind says what an entry is. The values are part of the stored format.
type Kind byte

// The kinds of entry.
const (
	File       Kind = 'f'
	Executable Kind = 'x'
	Link       Kind = 'l'
	Directory  Kind = 'd'
)

// IsFile reports whether the kind is File or Executable.
func (k Kind) IsFile() bool { return k == File || k == Executable }

func (k Kind) usualPerm() fs.FileMode {
	switch k {
	case File:
		return 0o644
	case Link:
		return 0o777
	default:
		return 0o755
	}
}

// Entry is one name in a directory.
type Entry struct {
	Name string
	Kind Kind
	// Mode is zero, unless the permissions differ from those of a git checkout. They are kept because archive_file
	// puts them in its zip, and so in the plan. Read them with Perm, and set them with WithPerm.
	Mode fs.FileMode
	// Size is a file's length, or the sum of the files below a directory.
	Size int64
	// Count is the number of entries below a directory, at any depth.
	Count int64
	// Digest names a file's content or a directory's listing.
	Digest Digest
	// Target is where a link leads.
	Target string
}

// Perm returns the permissions that the entry has on disk.
func (e Entry) Perm() fs.FileMode {
	if e.Mode != 0 {
		return e.Mode
	}
	return e.Kind.usualPerm()
}

// WithPerm returns the entry with those permissions, which also decide between File and Executable.
// The owner can always read a file and change a directory.
func (e Entry) WithPerm(mode fs.FileMode) Entry {
	e.Mode = mode.Perm()
	switch {
	case e.Kind == Link:
		e.Mode = 0
	case e.Kind == Directory:
		e.Mode |= 0o700
	case e.Mode&0o100 != 0:
		e.Kind = Executable
		e.Mode |= 0o400
	default:
		e.Kind = File
		e.Mode |= 0o400
	}
	if e.Mode == e.Kind.usualPerm() {
		e.Mode = 0
	}
	return e
}

func (e Entry) check() error {
	var fits bool
	switch e.Kind {
	case File, Executable:
		fits = e.Count == 0 && e.Target == "" && !e.Digest.IsZero()
	case Directory:
		fits = e.Target == "" && !e.Digest.IsZero()
	case Link:
		fits = e.Count == 0 && e.Size == 0 && e.Digest.IsZero() &&
			e.Target != "" && len(e.Target) <= MaxPath && !strings.Contains(e.Target, "\x00")
	}
	switch {
	case e.Name == "" || e.Name == "." || e.Name == ".." || len(e.Name) > MaxName || strings.ContainsAny(e.Name, "/\x00"):
		return fmt.Errorf("%.300q cannot be the name of a file", e.Name)
	case !fits || e != e.WithPerm(e.Perm()) || e.Size < 0 || e.Count < 0 || e.Size > maxTotal || e.Count > maxTotal:
		return fmt.Errorf("the entry %q is no file, link or directory", e.Name)
	}
	return nil
}

// Listing is one directory's entries, in the byte order of their names. Listings are shared, so never change one.
type Listing []Entry

// Find returns the entry of that name.
func (l Listing) Find(name string) (Entry, bool) {
	i, found := slices.BinarySearchFunc(l, name, func(e Entry, name string) int { return strings.Compare(e.Name, name) })
	if !found {
		return Entry{}, false
	}
	return l[i], true
}

// Totals returns the bytes and the entries below the directory, at any depth.
func (l Listing) Totals() (size, count int64) {
	for _, e := range l {
		size = min(size+e.Size, maxTotal+1)
		count = min(count+e.Count+1, maxTotal+1)
	}
	return size, count
}

// Digest names the listing.
func (l Listing) Digest() Digest { return Sum(l.Encode()) }

// Entry returns the entry by which a parent lists this directory.
func (l Listing) Entry(name string) Entry {
	size, count := l.Totals()
	return Entry{Name: name, Kind: Directory, Size: size, Count: count, Digest: l.Digest()}
}

// Encode returns the only bytes that stand for the listing. They are the stored format.
func (l Listing) Encode() []byte {
	out := append(make([]byte, 0, len(listingMagic)+64*len(l)), listingMagic...)
	for _, e := range l {
		out = appendText(append(out, byte(e.Kind)), e.Name)
		if e.Kind == Link {
			out = appendText(out, e.Target)
			continue
		}
		out = binary.AppendUvarint(out, uint64(e.Mode))
		out = binary.AppendUvarint(out, uint64(e.Size))
		if e.Kind == Directory {
			out = binary.AppendUvarint(out, uint64(e.Count))
		}
		out = append(out, e.Digest[:]...)
	}
	return out
}

func appendText(out []byte, text string) []byte {
	return append(binary.AppendUvarint(out, uint64(len(text))), text...)
}

// ErrMalformed is the cause of every error about an object that could not be part of a tree.
var ErrMalformed = errors.New("malformed tree")

// DecodeListing reads what Encode wrote, and refuses anything else.
func DecodeListing(encoded []byte) (Listing, error) {
	rest, ok := bytes.CutPrefix(encoded, []byte(listingMagic))
	if !ok || len(encoded) > MaxListing {
		return nil, fmt.Errorf("%w: the object is not a listing", ErrMalformed)
	}
	d := decoder{rest: rest}
	var listing Listing
	for len(d.rest) > 0 {
		e := d.entry()
		if err := e.check(); err != nil {
			return nil, fmt.Errorf("%w: %w", ErrMalformed, err)
		}
		if len(listing) > 0 && listing[len(listing)-1].Name >= e.Name {
			return nil, fmt.Errorf("%w: %q is listed twice or out of order", ErrMalformed, e.Name)
		}
		listing = append(listing, e)
	}
	if !bytes.Equal(listing.Encode(), encoded) {
		return nil, fmt.Errorf("%w: the listing is cut short, or is not in its shortest form", ErrMalformed)
	}
	return listing, nil
}

// decoder yields zeros for what it cannot read. The result then does not encode to the input, which is checked.
type decoder struct{ rest []byte }

func (d *decoder) entry() Entry {
	e := Entry{Kind: Kind(d.take(1)[0])}
	e.Name = string(d.take(d.number()))
	if e.Kind == Link {
		e.Target = string(d.take(d.number()))
		return e
	}
	e.Mode = fs.FileMode(d.number())
	e.Size = int64(d.number())
	if e.Kind == Directory {
		e.Count = int64(d.number())
	}
	copy(e.Digest[:], d.take(uint64(len(e.Digest))))
	return e
}

func (d *decoder) take(n uint64) []byte {
	n = min(n, uint64(len(d.rest)))
	taken := d.rest[:n]
	d.rest = d.rest[n:]
	return taken
}

func (d *decoder) number() uint64 {
	value, n := binary.Uvarint(d.rest)
	d.rest = d.rest[max(n, 0):]
	return value
}
