package archive

import (
	"archive/tar"
	"io"
	"io/fs"

	merkle "furrow/internal/core/tree"
)

// Split reads a tar.gz once, as a stream, and returns its tree, which has listings and no contents. It hands each
// file's content to keep, which reads all of it and returns its digest. It refuses what Check refuses.
func Split(
	r io.Reader, limits Limits, keep func(content io.Reader, size int64) (merkle.Digest, error),
) (merkle.Tree, error) {
	model := newTree(limits.OrDefault())
	builder := merkle.NewBuilder(merkle.Tree{})
	// A hard link names an earlier file.
	files := map[string]merkle.Entry{}
	err := model.read(r, func(h *tar.Header, n *node, content io.Reader) error {
		e := merkle.Entry{Kind: merkle.Directory}.WithPerm(fs.FileMode(h.Mode))
		switch {
		case n.parent == nil:
			return nil
		case n.kind == tar.TypeSymlink:
			e = merkle.Entry{Kind: merkle.Link, Target: n.target}
		case h.Typeflag == tar.TypeLink:
			e = files[h.Linkname]
			files[h.Name] = e
		case n.kind == tar.TypeReg:
			digest, err := keep(content, n.size)
			if err != nil {
				return err
			}
			e = merkle.Entry{Size: n.size, Digest: digest}.WithPerm(fs.FileMode(h.Mode))
			files[h.Name] = e
		}
		return builder.Add(h.Name, e)
	})
	if err != nil {
		return merkle.Tree{}, err
	}
	if err := model.checkLinks(); err != nil {
		return merkle.Tree{}, err
	}
	return builder.Finish(nil)
}
