package tree

import (
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"
)

// Builder makes a tree from entries that come in any order. It holds entries, and no content.
type Builder struct {
	base Tree
	top  *draft
}

// draft is an entry that may still change. A directory's children are nil until something below it changes.
type draft struct {
	entry    Entry
	children map[string]*draft
}

// NewBuilder starts from base, which may be the zero Tree. Only the directories that change are loaded.
func NewBuilder(base Tree) *Builder { return &Builder{base: base} }

// Add puts e at a path, in place of what was there, and makes the directories on the way. e.Name is ignored.
//
// A directory without a digest keeps the entries of a directory that was there. One with a digest must be known to
// the base tree's Objects.
func (b *Builder) Add(name string, e Entry) error {
	parent, last, err := b.parent(name, true)
	if err != nil {
		return err
	}
	e.Name = strings.Clone(last)
	if e.Kind == Directory && e.Digest.IsZero() {
		old := parent.children[last]
		if old != nil && old.entry.Kind == Directory {
			old.entry = old.entry.WithPerm(e.Perm())
			return nil
		}
		e.Digest = Empty
	}
	if err := e.check(); err != nil {
		return fmt.Errorf("add %.300q: %w", name, err)
	}
	parent.children[e.Name] = &draft{entry: e}
	return nil
}

// Remove takes away whatever is at a path, and all below it. The parent stays, even if it is left empty.
func (b *Builder) Remove(name string) error {
	parent, last, err := b.parent(name, false)
	if parent != nil {
		delete(parent.children, last)
	}
	return err
}

// parent opens the directory that holds name. If that is absent it is created, or else the result is nil.
func (b *Builder) parent(name string, create bool) (dir *draft, last string, err error) {
	if len(name) > MaxPath {
		return nil, "", fmt.Errorf("the path %.300q is longer than the limit of %d bytes", name, MaxPath)
	}
	if err := b.start(); err != nil {
		return nil, "", err
	}
	elements := strings.Split(path.Clean(name), "/")
	dir = b.top
	for _, element := range elements[:len(elements)-1] {
		next := dir.children[element]
		if !create && (next == nil || next.entry.Kind != Directory) {
			return nil, "", nil
		}
		if next == nil {
			next = &draft{entry: Entry{Name: strings.Clone(element), Kind: Directory, Digest: Empty}}
			if err := next.entry.check(); err != nil {
				return nil, "", fmt.Errorf("add %.300q: %w", name, err)
			}
			dir.children[next.entry.Name] = next
		}
		if next.entry.Kind != Directory {
			return nil, "", fmt.Errorf("%.300q is below %q, which is no directory", name, element)
		}
		if err := b.open(next); err != nil {
			return nil, "", err
		}
		dir = next
	}
	return dir, elements[len(elements)-1], nil
}

func (b *Builder) start() error {
	if b.top == nil {
		top, err := b.base.Top()
		if err != nil {
			return err
		}
		b.top = &draft{entry: top}
	}
	return b.open(b.top)
}

func (b *Builder) open(dir *draft) error {
	if dir.children != nil {
		return nil
	}
	listing, err := b.base.List(dir.entry)
	if err != nil {
		return err
	}
	dir.children = make(map[string]*draft, len(listing))
	for _, e := range listing {
		dir.children[e.Name] = &draft{entry: e}
	}
	return nil
}

// Finish returns the tree. Its new listings are in memory, and the others come from the base.
// Its files come from contents, or from the base if contents is nil.
func (b *Builder) Finish(contents Contents) (Tree, error) {
	if err := b.start(); err != nil {
		return Tree{}, err
	}
	objects := &built{listings: map[Digest]Listing{}, base: b.base.Objects, contents: contents}
	if contents == nil {
		objects.contents = b.base.Objects
	}
	return Tree{Root: b.top.seal(objects.listings).Digest, Objects: objects}, nil
}

func (d *draft) seal(listings map[Digest]Listing) Entry {
	if d.children == nil {
		return d.entry
	}
	listing := make(Listing, 0, len(d.children))
	for _, name := range slices.Sorted(maps.Keys(d.children)) {
		listing = append(listing, d.children[name].seal(listings))
	}
	e := listing.Entry(d.entry.Name)
	e.Mode = d.entry.Mode
	listings[e.Digest] = listing
	return e
}

type built struct {
	listings map[Digest]Listing
	base     Objects
	contents Contents
}

func (b *built) Listing(d Digest) (Listing, error) {
	if listing, ok := b.listings[d]; ok {
		return listing, nil
	}
	if b.base == nil {
		return nil, absent(d)
	}
	return b.base.Listing(d)
}

func (b *built) Open(d Digest) (io.ReadCloser, error) {
	if b.contents == nil {
		return nil, absent(d)
	}
	return b.contents.Open(d)
}

func absent(d Digest) error { return fmt.Errorf("the object %s is not at hand", d) }
