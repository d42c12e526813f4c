package archive

import (
	"archive/tar"
	"archive/zip"
	"cmp"
	"io"
	"io/fs"
	"strings"

	"furrow/internal/core/fault"
)

func fromZip(w io.Writer, packed *io.SectionReader, limits Limits) error {
	r, err := zip.NewReader(packed, packed.Size())
	if err != nil {
		return corrupt("zip", err)
	}
	t := newTree(limits)
	var headers []*tar.Header
	for _, f := range r.File {
		h, err := zipHeader(f, limits)
		if err != nil {
			return err
		}
		if _, err := t.add(h); err != nil {
			return err
		}
		h.Name = cmp.Or(h.Name, ".")
		headers = append(headers, h)
	}
	if err := t.checkLinks(); err != nil {
		return err
	}
	err = write(w, headers, func(i int) (io.ReadCloser, error) { return r.File[i].Open() })
	if fault.CodeOf(err) != "" {
		return err
	}
	if err != nil {
		return corrupt("zip", err)
	}
	return nil
}

func zipHeader(f *zip.File, limits Limits) (*tar.Header, error) {
	const encrypted, madeOnUnix, madeOnMacOS = 0x1, 3, 19
	if f.Flags&encrypted != 0 {
		return nil, badEntry(f.Name, "is encrypted; create the zip without a password")
	}
	if f.UncompressedSize64 > uint64(limits.Unpacked) {
		return nil, tooLargeUnpacked(limits)
	}
	name, mode := f.Name, f.Mode()
	if system := f.CreatorVersion >> 8; system != madeOnUnix && system != madeOnMacOS || mode.Perm() == 0 {
		// Such a zip has no permissions, and some Windows tools separate with backslashes.
		name = strings.ReplaceAll(name, `\`, "/")
		mode = mode.Type() | 0o644
		if mode.IsDir() || strings.HasSuffix(name, "/") {
			mode = fs.ModeDir | 0o755
		}
	}
	h := &tar.Header{Name: name, Mode: int64(mode.Perm()), ModTime: f.Modified}
	switch mode.Type() {
	case 0:
		h.Typeflag = tar.TypeReg
		h.Size = int64(f.UncompressedSize64)
	case fs.ModeDir:
		h.Typeflag = tar.TypeDir
	case fs.ModeSymlink:
		content, err := f.Open()
		if err != nil {
			return nil, corrupt("zip", err)
		}
		defer content.Close()
		target, err := io.ReadAll(io.LimitReader(content, maxPath+1))
		if err != nil {
			return nil, corrupt("zip", err)
		}
		h.Typeflag = tar.TypeSymlink
		h.Linkname = string(target)
	default:
		h.Typeflag = tar.TypeChar
	}
	return h, nil
}
