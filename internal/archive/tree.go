package archive

import (
	"archive/tar"
	"slices"
	"strings"
)

// The longest names that both Linux and macOS can create.
const (
	maxPath    = 1023
	maxElement = 255
)

// tree models what an archive unpacks to. Every rule about entries is here,
// so packing, checking and unpacking cannot disagree.
type tree struct {
	limits  Limits
	root    *node
	links   []*node
	entries int
	bytes   int64
}

type node struct {
	kind     byte // tar.TypeDir, tar.TypeReg or tar.TypeSymlink
	name     string
	parent   *node
	children map[string]*node
	size     int64

	target   string
	followed bool
	leadsTo  place
}

// place is where a path leads: a node, or a point some levels below it that does not exist.
type place struct {
	node    *node // nil for a link that loops, and so leads nowhere
	missing int
	outside bool
}

func newTree(limits Limits) *tree {
	return &tree{limits: limits, root: &node{kind: tar.TypeDir}}
}

func (n *node) path() string {
	var elements []string
	for ; n.parent != nil; n = n.parent {
		elements = append(elements, n.name)
	}
	slices.Reverse(elements)
	return strings.Join(elements, "/")
}

// split returns a path's elements, or else what is wrong with it.
func split(name string) (elements []string, problem string) {
	switch {
	case strings.HasPrefix(name, "/"):
		return nil, "is an absolute path"
	case len(name) > maxPath:
		return nil, "is longer than the limit of " + byteSize(maxPath)
	case strings.ContainsRune(name, 0):
		return nil, "contains a NUL byte"
	}
	for element := range strings.SplitSeq(name, "/") {
		switch {
		case element == "..":
			return nil, `contains ".."`
		case len(element) > maxElement:
			return nil, "has a name longer than the limit of " + byteSize(maxElement)
		case element != "" && element != ".":
			elements = append(elements, element)
		}
	}
	return elements, ""
}

// add admits one entry and returns its node. It rewrites h's paths in their shortest form.
func (t *tree) add(h *tar.Header) (*node, error) {
	elements, problem := split(h.Name)
	if problem != "" {
		return nil, badEntry(h.Name, "%s; use plain paths below the top of the archive", problem)
	}
	content, err := t.describe(h)
	if err != nil {
		return nil, err
	}
	if content.size > t.limits.Unpacked-t.bytes {
		return nil, tooLargeUnpacked(t.limits)
	}
	t.bytes += content.size

	n, created := t.root, 0
	for i, element := range elements {
		switch n.kind {
		case tar.TypeSymlink:
			return nil, badEntry(h.Name, "would be written through the link %q; store it under its real path", n.path())
		case tar.TypeReg:
			return nil, badEntry(h.Name, "is below %q, which is a file; remove one of them", n.path())
		}
		if n.children[element] == nil {
			kind := content.kind
			if i < len(elements)-1 {
				kind = tar.TypeDir
			}
			t.create(n, element, kind)
			created++
		}
		n = n.children[element]
	}
	t.entries += max(created, 1)
	if t.entries > t.limits.Entries {
		return nil, tooLarge("has more than the limit of %d entries", t.limits.Entries)
	}
	if n.kind != content.kind {
		return nil, badEntry(h.Name, "is both a %s and a %s; remove one of them", kindNames[n.kind], kindNames[content.kind])
	}
	n.size = content.size
	n.target = content.target
	h.Name = strings.Join(elements, "/")
	return n, nil
}

var kindNames = map[byte]string{tar.TypeDir: "directory", tar.TypeReg: "file", tar.TypeSymlink: "link"}

func (t *tree) create(parent *node, name string, kind byte) {
	// Clone the name, so that the node does not keep the whole path in memory.
	n := &node{kind: kind, name: strings.Clone(name), parent: parent}
	if parent.children == nil {
		parent.children = map[string]*node{}
	}
	parent.children[n.name] = n
	if kind == tar.TypeSymlink {
		t.links = append(t.links, n)
	}
}

// describe returns the kind, size and target of what h stands for.
func (t *tree) describe(h *tar.Header) (node, error) {
	switch h.Typeflag {
	case tar.TypeDir:
		return node{kind: tar.TypeDir}, nil
	case tar.TypeReg, tar.TypeGNUSparse, tar.TypeCont:
		return node{kind: tar.TypeReg, size: h.Size}, nil
	case tar.TypeSymlink:
		if h.Linkname == "" || len(h.Linkname) > maxPath || strings.ContainsRune(h.Linkname, 0) {
			return node{}, badEntry(h.Name, "is a link whose target is not a path of 1 to %d bytes; remove it", maxPath)
		}
		return node{kind: tar.TypeSymlink, target: strings.Clone(h.Linkname)}, nil
	case tar.TypeLink:
		elements, problem := split(h.Linkname)
		original := t.root
		for i := 0; original != nil && i < len(elements); i++ {
			original = original.children[elements[i]]
		}
		if problem != "" || original == nil || original.kind == tar.TypeDir {
			return node{}, badEntry(h.Name,
				"is a hard link to %.300q, which is not an earlier file in the archive; store a copy instead", h.Linkname)
		}
		h.Linkname = strings.Join(elements, "/")
		return node{kind: original.kind, size: original.size, target: original.target}, nil
	}
	return node{}, badEntry(h.Name, "is a device, pipe or other special file; remove it")
}

// checkLinks refuses a link that leads outside. It needs the whole tree,
// because a later link can change where an earlier one leads.
func (t *tree) checkLinks() error {
	for _, link := range t.links {
		if link.follow().outside {
			return badEntry(link.path(), "is a link to %q, which leads outside the tree; replace it with a copy, or remove it",
				link.target)
		}
	}
	return nil
}

// follow resolves a link as the system would, except that a missing element counts as
// a directory: a run may create it later. Each link is resolved once, however long the chains.
func (n *node) follow() place {
	if !n.followed {
		n.followed = true
		n.leadsTo = resolve(n.parent, n.target)
	}
	return n.leadsTo
}

func resolve(dir *node, target string) place {
	if strings.HasPrefix(target, "/") {
		return place{outside: true}
	}
	at := place{node: dir}
	for element := range strings.SplitSeq(target, "/") {
		child := at.node.children[element]
		switch {
		case element == "" || element == ".":
		case element == ".." && at.missing > 0:
			at.missing--
		case element == ".." && at.node.parent == nil:
			return place{outside: true}
		case element == "..":
			at.node = at.node.parent
		case at.missing > 0 || child == nil:
			at.missing++
		case child.kind == tar.TypeSymlink:
			at = child.follow()
			if at.node == nil {
				return at
			}
		default:
			at.node = child
		}
	}
	return at
}
