package archive

import (
	"archive/tar"
	"errors"
	"io"

	"furrow/internal/core/fault"
	merkle "furrow/internal/core/tree"
)

// CheckTotals refuses a tree of so many bytes and entries if it is over a limit.
func (l Limits) CheckTotals(size, entries int64) error {
	l = l.OrDefault()
	if size > l.Unpacked {
		return tooLargeUnpacked(l)
	}
	if entries > int64(l.Entries) {
		return tooLarge("has more than the limit of %d entries", l.Entries)
	}
	return nil
}

// CheckTree makes the refusals that Unpack would make of the same files. It opens none of them.
func CheckTree(t merkle.Tree, opts UnpackOptions) error {
	top, err := t.Top()
	if err != nil {
		return err
	}
	// The totals come first, since a few listings that repeat each other can stand for billions of entries.
	if err := opts.Limits.CheckTotals(top.Size, top.Count); err != nil {
		return err
	}
	// The model needs only the links: it takes any other element of a path for a directory.
	model := newTree(opts.Limits.OrDefault())
	err = t.Walk(func(name string, e merkle.Entry) error {
		if e.Kind != merkle.Link {
			return nil
		}
		_, err := model.add(&tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: e.Target})
		return err
	})
	if errors.Is(err, merkle.ErrMalformed) {
		return fault.New(fault.Invalid, "%v", err)
	}
	if err != nil || opts.OutsideLinks {
		return err
	}
	return model.checkLinks()
}

// PackTree writes a tree as a tar.gz, with one file open at a time. The same tree always gives the same bytes.
func PackTree(w io.Writer, t merkle.Tree) error {
	var headers []*tar.Header
	var digests []merkle.Digest
	err := t.Walk(func(name string, e merkle.Entry) error {
		h := &tar.Header{Name: name, Mode: int64(e.Perm()), Linkname: e.Target}
		switch e.Kind {
		case merkle.Directory:
			h.Typeflag = tar.TypeDir
		case merkle.Link:
			h.Typeflag = tar.TypeSymlink
		default:
			h.Typeflag = tar.TypeReg
			h.Size = e.Size
		}
		headers = append(headers, h)
		digests = append(digests, e.Digest)
		return nil
	})
	if err != nil {
		return err
	}
	return write(w, headers, func(i int) (io.ReadCloser, error) { return t.Objects.Open(digests[i]) })
}
