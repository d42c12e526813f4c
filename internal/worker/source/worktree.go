package source

import (
	"fmt"
	"io/fs"
	"os"

	"furrow/internal/core/fault"
	"furrow/internal/core/tree"
)

// workingTree returns all that is checked out, without the program's own directories.
func (c *vcsClient) workingTree() (tree.Tree, error) {
	builder := tree.NewBuilder(tree.Tree{})
	contents, err := c.addWorkingTree(builder, func(string) bool { return true })
	if err != nil {
		return tree.Tree{}, err
	}
	return builder.Finish(contents)
}

// addWorkingTree hashes the wanted paths into builder, and returns where their contents are.
func (c *vcsClient) addWorkingTree(builder *tree.Builder, wanted func(name string) bool) (tree.Paths, error) {
	files, err := c.files()
	if err != nil {
		return tree.Paths{}, err
	}
	contents := tree.Paths{FS: files, Of: map[tree.Digest]string{}}
	err = fs.WalkDir(files, ".", func(name string, d fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		if d.Name() == "."+c.name || !wanted(name) {
			if d.IsDir() {
				return fs.SkipDir
			}
			return nil
		}
		e, err := tree.Describe(files, name)
		if err != nil {
			return err
		}
		if e.Kind.IsFile() {
			contents.Of[e.Digest] = name
		}
		return addEntry(builder, name, e)
	})
	if err != nil && fault.CodeOf(err) == "" {
		err = fmt.Errorf("hash the files: %w", err)
	}
	return contents, err
}

// addEntry refuses a path that no tree can have.
func addEntry(builder *tree.Builder, name string, e tree.Entry) error {
	if err := builder.Add(name, e); err != nil {
		return fault.New(fault.Invalid, "%v; rename it, or remove it", err)
	}
	return nil
}

// files opens the working tree until the client ends. The program may have put a link in its place, so it is opened
// with no more than the program's rights.
func (c *vcsClient) files() (fs.FS, error) {
	var root *os.Root
	err := c.box.Do(func() (err error) {
		root, err = os.OpenRoot(c.tree)
		return err
	})
	if err != nil {
		return nil, err
	}
	c.opened = append(c.opened, root)
	return rootFS{root}, nil
}

func (c *vcsClient) closeFiles() {
	for _, root := range c.opened {
		root.Close()
	}
}

// rootFS is like os.Root.FS, but takes names that are not UTF-8, as a repository may have.
type rootFS struct{ *os.Root }

func (r rootFS) Open(name string) (fs.File, error)    { return r.Root.Open(name) }
func (r rootFS) ReadLink(name string) (string, error) { return r.Readlink(name) }
