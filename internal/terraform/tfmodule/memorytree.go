package tfmodule

import (
	"io/fs"
	"path"
	"slices"
	"strings"
)

// IsConfiguration reports whether some engine may load a file of this name.
func IsConfiguration(name string) bool {
	extension := path.Ext(strings.TrimSuffix(name, ".json"))
	return extension == ".tf" || extension == ".tofu"
}

// MemoryTree is a Tree of the contents of files, by path.
type MemoryTree map[string][]byte

// Names implements Tree.
func (t MemoryTree) Names(dir string) []string {
	var names []string
	for name := range t {
		if path.Dir(name) == dir {
			names = append(names, path.Base(name))
		}
	}
	slices.Sort(names)
	return names
}

// ReadFile implements Tree.
func (t MemoryTree) ReadFile(name string) ([]byte, error) {
	content, ok := t[name]
	if !ok {
		return nil, fs.ErrNotExist
	}
	return content, nil
}
