package trees

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"

	"furrow/internal/core/tree"
	"furrow/internal/terraform/tfmodule"
)

// Configuration is the tfmodule.Tree of a tree's configuration files. It loads only those that are asked for,
// and follows no link.
type Configuration struct {
	Tree tree.Tree
	// Added are files, by path, that take the place of the tree's own.
	Added tfmodule.MemoryTree
	// Err is the first failure to read. tfmodule would take that for an absent file, so check Err after each use.
	Err error
}

// Names implements tfmodule.Tree.
func (c *Configuration) Names(dir string) []string {
	names := map[string]bool{}
	for _, name := range c.Added.Names(dir) {
		names[name] = true
	}
	directory, err := c.Tree.Lookup(dir)
	var listing tree.Listing
	if err == nil && directory.Kind == tree.Directory {
		listing, err = c.Tree.List(directory)
	}
	c.note(err)
	for _, e := range listing {
		if e.Kind.IsFile() && tfmodule.IsConfiguration(e.Name) {
			names[e.Name] = true
		}
	}
	return slices.Sorted(maps.Keys(names))
}

// ReadFile implements tfmodule.Tree.
func (c *Configuration) ReadFile(name string) ([]byte, error) {
	if content, ok := c.Added[name]; ok {
		return content, nil
	}
	if !tfmodule.IsConfiguration(path.Base(name)) {
		return nil, fs.ErrNotExist
	}
	content, err := fs.ReadFile(c.Tree.FS(), name)
	if err != nil {
		c.note(err)
		return nil, fmt.Errorf("read a configuration file: %w", err)
	}
	return content, nil
}

func (c *Configuration) note(err error) {
	if c.Err == nil && !errors.Is(err, fs.ErrNotExist) {
		c.Err = err
	}
}
