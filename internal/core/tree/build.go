package tree

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
)

// Build hashes a directory. skip, which may be nil, leaves out an entry and all below it. Sockets, pipes and devices
// have no content, and are left out too. The tree reads its files from fsys, so they must not change while it is used.
func Build(fsys fs.FS, skip func(path string, d fs.DirEntry) bool) (Tree, error) {
	builder := NewBuilder(Tree{})
	contents := Paths{FS: fsys, Of: map[Digest]string{}}
	err := fs.WalkDir(fsys, ".", func(name string, d fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		if skip != nil && skip(name, d) || d.Type()&(fs.ModeSocket|fs.ModeNamedPipe|fs.ModeDevice) != 0 {
			if d.IsDir() {
				return fs.SkipDir
			}
			return nil
		}
		e, err := Describe(fsys, name)
		if err != nil {
			return err
		}
		if e.Kind.IsFile() {
			contents.Of[e.Digest] = name
		}
		return builder.Add(name, e)
	})
	if err != nil {
		return Tree{}, fmt.Errorf("hash the files: %w", err)
	}
	return builder.Finish(contents)
}

// Describe returns the entry that Builder.Add takes for a file, a link or a directory. It hashes a file.
func Describe(fsys fs.FS, name string) (Entry, error) {
	info, err := fs.Lstat(fsys, name)
	if err != nil {
		return Entry{}, fmt.Errorf("inspect a file: %w", err)
	}
	e := Entry{Name: info.Name()}
	switch info.Mode().Type() {
	case fs.ModeDir:
		e.Kind = Directory
	case fs.ModeSymlink:
		e.Kind = Link
		e.Target, err = fs.ReadLink(fsys, name)
	case 0:
		e.Digest, e.Size, err = sumFile(fsys, name)
	default:
		err = fmt.Errorf("%s is no file, link or directory; put a plain copy in its place", name)
	}
	return e.WithPerm(info.Mode()), err
}

func sumFile(fsys fs.FS, name string) (Digest, int64, error) {
	f, err := fsys.Open(name)
	if err != nil {
		return Digest{}, 0, fmt.Errorf("hash a file: %w", err)
	}
	defer f.Close()
	return SumOf(f)
}

// Paths is the Contents of files that are in a file system.
type Paths struct {
	FS fs.FS
	Of map[Digest]string
}

// Open implements Contents.
func (p Paths) Open(d Digest) (io.ReadCloser, error) {
	name, ok := p.Of[d]
	if !ok {
		return nil, absent(d)
	}
	f, err := p.FS.Open(name)
	if err != nil {
		return nil, fmt.Errorf("%w: %s", absent(d), err.Error())
	}
	return f, nil
}

// Memory is the Objects of small trees. It holds files' contents and encoded listings.
type Memory map[Digest][]byte

// Open implements Contents.
func (m Memory) Open(d Digest) (io.ReadCloser, error) {
	object, ok := m[d]
	if !ok {
		return nil, absent(d)
	}
	return io.NopCloser(bytes.NewReader(object)), nil
}

// Listing implements Objects.
func (m Memory) Listing(d Digest) (Listing, error) {
	object, ok := m[d]
	if !ok {
		return nil, absent(d)
	}
	return DecodeListing(object)
}

// FromFiles returns a tree, in memory, of plain files that are keyed by path.
func FromFiles[Content string | []byte](files map[string]Content) (Tree, error) {
	builder, contents := NewBuilder(Tree{}), Memory{}
	for name, content := range files {
		e := Entry{Kind: File, Size: int64(len(content)), Digest: Sum([]byte(content))}
		contents[e.Digest] = []byte(content)
		if err := builder.Add(name, e); err != nil {
			return Tree{}, err
		}
	}
	return builder.Finish(contents)
}
