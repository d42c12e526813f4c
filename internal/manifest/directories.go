package manifest

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"furrow/internal/manifest/draft"
	"furrow/internal/manifest/filesys"
	"furrow/internal/manifest/node"
)

// addLink follows a link to a directory. The documents there would otherwise count as gone, and be pruned.
func (c *collector) addLink(name string, found file) {
	link := filepath.Join(c.fsys.Resolve(filepath.Dir(name)), filepath.Base(name))
	info, err := c.fsys.Stat(name)
	switch {
	case err != nil && filepath.Ext(name) == "":
		// Record the error against a file, so that it is dropped if the link turns out to be part of a module.
		found.name = name
		found.path = link
		found.dir = filepath.Dir(link)
		found.parse(
			nil,
			errors.New("is a link that leads nowhere, so the documents that it may stand for cannot be read; mend or remove it"),
		)
		c.files = append(c.files, &found)
	case err != nil || !info.IsDir():
	case c.fsys.Resolve(name) != found.top && within(c.fsys.Resolve(name), found.top):
		c.skipped.Warnf(&node.Node{Pos: node.Pos{File: name}},
			"not read, because it links to a directory above the one that was given")
	default:
		found.links = append(slices.Clone(found.links), link)
		c.addDir(name, found)
	}
}

// hiddenDepth is how far into a hidden directory documents are looked for. Most are tools' caches, and large.
const hiddenDepth = 3

// noteHidden names each hidden file or directory that holds a document which was not read by another way.
func (c *collector) noteHidden() {
	for _, name := range c.hidden {
		if !LocalOnly(filepath.Base(name)) && c.holdsUnread(name, hiddenDepth) {
			c.skipped.Warnf(&node.Node{Pos: node.Pos{File: name}},
				"not read, because its name begins with a dot; name it with -f to apply it")
		}
	}
}

func (c *collector) holdsUnread(name string, depth int) bool {
	if mayHoldDocuments(name) {
		data, _ := filesys.ReadFile(c.fsys, name) // What cannot be read shows no sign of a document.
		return c.byPath[c.fsys.Resolve(name)] == nil && documentMark.Match(data)
	}
	if depth == 0 {
		return false
	}
	entries, _ := c.fsys.ReadDir(name)
	return slices.ContainsFunc(entries, func(entry fs.DirEntry) bool {
		return !strings.HasPrefix(entry.Name(), ".") && c.holdsUnread(filepath.Join(name, entry.Name()), depth-1)
	})
}

// under reports whether the file, or a link that led to it, is within any of dirs.
func (f *file) under(dirs map[string]bool) bool {
	return under(dirs, f.path) || slices.ContainsFunc(f.links, func(link string) bool { return under(dirs, link) })
}

// isOwnDocument reports whether only Furrow, or a tool that it stands in for, would read a document.
func isOwnDocument(doc *node.Node) bool {
	format := formatOf(doc)
	return format.accepted() && format != clusterSecretFormat
}

// isManifest reports whether a file holds nothing but objects in the style of Kubernetes.
func (f *file) isManifest() bool {
	return f.report.Err() == nil && !slices.ContainsFunc(f.docs, func(doc *node.Node) bool {
		return doc.Get("apiVersion") == nil
	})
}

// moduleDirs caches which directories hold Terraform or OpenTofu configuration files.
type moduleDirs struct {
	fsys  filesys.FS
	byDir map[string]bool
}

func newModuleDirs(fsys filesys.FS) moduleDirs { return moduleDirs{fsys, map[string]bool{}} }

// above reports whether a file was found inside a module, at or below the directory that the user gave.
func (known moduleDirs) above(f *file) bool {
	given := filepath.Clean(f.argument)
	for dir := filepath.Dir(f.name); !known.has(dir); dir = filepath.Dir(dir) {
		if dir == given || dir == filepath.Dir(dir) {
			return false
		}
	}
	return true
}

func (known moduleDirs) has(dir string) bool {
	if _, ok := known.byDir[dir]; !ok {
		entries, _ := known.fsys.ReadDir(dir) // The collector has reported a directory that cannot be listed.
		known.byDir[dir] = slices.ContainsFunc(entries, func(entry fs.DirEntry) bool {
			return draft.IsConfiguration(entry.Name())
		})
	}
	return known.byDir[dir]
}
