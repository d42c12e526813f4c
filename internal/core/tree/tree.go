// Package tree describes a directory of code by its content, as a Merkle tree.
//
// An object is a file's content or a directory's Listing, and is named by its Digest. Equal files and equal
// directories are therefore the same objects in every tree, and comparing two trees costs only what differs.
//
// Paths are slash-separated, and start at the top of the tree, which is ".". A tree has no times and no owners.
package tree

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"
)

// maxLinks is how many links Linux follows for one path.
const maxLinks = 40

// Contents opens the content of files.
type Contents interface {
	Open(Digest) (io.ReadCloser, error)
}

// Objects loads the parts of trees. The error for an object that it lacks must not be fs.ErrNotExist,
// which would read as a path that the tree does not have.
type Objects interface {
	Contents
	Listing(Digest) (Listing, error)
}

// Tree is a directory and all below it. The zero Tree is empty.
type Tree struct {
	Root    Digest
	Objects Objects
}

// Empty is the digest of a directory that has no entries. Objects is never asked for it.
var Empty = Listing{}.Digest()

// Top returns the entry of the tree's top directory, which has the tree's totals.
func (t Tree) Top() (Entry, error) {
	listing, err := t.listing(t.Root)
	if err != nil {
		return Entry{}, err
	}
	top := Entry{Name: ".", Kind: Directory, Digest: t.Root}
	if t.Root.IsZero() {
		top.Digest = Empty
	}
	top.Size, top.Count = listing.Totals()
	return top, nil
}

func (t Tree) listing(d Digest) (Listing, error) {
	if d.IsZero() || d == Empty {
		return nil, nil
	}
	listing, err := t.Objects.Listing(d)
	if err != nil {
		return nil, fmt.Errorf("load listing %s: %w", d, err)
	}
	return listing, nil
}

// List returns the entries of a directory. It checks the totals that dir claims, so no walk
// meets more entries than Top counts, however often a tree repeats its subtrees.
func (t Tree) List(dir Entry) (Listing, error) {
	listing, err := t.listing(dir.Digest)
	if err != nil {
		return nil, err
	}
	size, count := listing.Totals()
	if size != dir.Size || count != dir.Count {
		return nil, fmt.Errorf("%w: the directory %q does not hold what its parent says", ErrMalformed, dir.Name)
	}
	return listing, nil
}

// Lookup returns the entry at a path, and follows no link. If there is none, the error is fs.ErrNotExist.
func (t Tree) Lookup(name string) (Entry, error) {
	at, err := t.Top()
	name = path.Clean(name)
	if err != nil || name == "." {
		return at, err
	}
	for element := range strings.SplitSeq(name, "/") {
		at, err = t.child(at, element)
		if err != nil {
			return Entry{}, &fs.PathError{Op: "look up", Path: name, Err: err}
		}
	}
	return at, nil
}

func (t Tree) child(dir Entry, name string) (Entry, error) {
	if dir.Kind != Directory {
		return Entry{}, fs.ErrNotExist
	}
	listing, err := t.List(dir)
	if err != nil {
		return Entry{}, err
	}
	e, found := listing.Find(name)
	if !found {
		return Entry{}, fs.ErrNotExist
	}
	return e, nil
}

// Resolve follows the links in a path as the system would, and returns the real path and its entry.
// A path that leads nowhere, out of the tree or round in a loop gives fs.ErrNotExist.
func (t Tree) Resolve(name string) (string, Entry, error) {
	resolved, e, err := t.resolve(name, true)
	if err != nil {
		return "", Entry{}, &fs.PathError{Op: "resolve", Path: name, Err: err}
	}
	return resolved, e, nil
}

func (t Tree) resolve(name string, followLast bool) (string, Entry, error) {
	top, err := t.Top()
	if err != nil {
		return "", Entry{}, err
	}
	way, ahead, links := []Entry{top}, strings.Split(name, "/"), 0
	for len(ahead) > 0 {
		at, element := way[len(way)-1], ahead[0]
		ahead = ahead[1:]
		switch {
		case at.Kind != Directory, element == ".." && len(way) == 1:
			return "", Entry{}, fs.ErrNotExist
		case element == "" || element == ".":
			continue
		case element == "..":
			way = way[:len(way)-1]
			continue
		}
		e, err := t.child(at, element)
		if err != nil {
			return "", Entry{}, err
		}
		if e.Kind != Link || len(ahead) == 0 && !followLast {
			way = append(way, e)
			continue
		}
		links++
		if links > maxLinks || path.IsAbs(e.Target) {
			return "", Entry{}, fs.ErrNotExist
		}
		ahead = append(strings.Split(e.Target, "/"), ahead...)
	}
	resolved := "."
	for _, e := range way {
		resolved = path.Join(resolved, e.Name)
	}
	return resolved, way[len(way)-1], nil
}

// Walk visits every entry below the top, in order, each directory before what it holds. It follows no link.
// visit may return fs.SkipDir for a directory, or fs.SkipAll.
func (t Tree) Walk(visit func(path string, e Entry) error) error {
	top, err := t.Top()
	if err != nil {
		return err
	}
	if err := t.walk("", top, visit); !errors.Is(err, fs.SkipAll) {
		return err
	}
	return nil
}

func (t Tree) walk(prefix string, dir Entry, visit func(string, Entry) error) error {
	listing, err := t.List(dir)
	if err != nil {
		return err
	}
	for _, e := range listing {
		name := prefix + e.Name
		if len(name) > MaxPath {
			return fmt.Errorf("%w: the path %.300q is longer than the limit of %d bytes", ErrMalformed, name, MaxPath)
		}
		err := visit(name, e)
		if err == nil && e.Kind == Directory {
			err = t.walk(name+"/", e, visit)
		}
		if err != nil && !errors.Is(err, fs.SkipDir) {
			return err
		}
	}
	return nil
}
