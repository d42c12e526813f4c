package source

import (
	"context"
	"io"
	"os"
	"path"
	"strings"
	"sync/atomic"

	"furrow/internal/core/fault"
	"furrow/internal/core/tree"
)

const (
	submodulesFile = ".gitmodules"
	// mostNamedPaths is how many paths are given to a command that could as well work on all.
	mostNamedPaths = 100
)

// changes are the paths at which two commits differ.
type changes struct {
	// removed has the files, links and submodules whose old content is gone.
	removed map[string]bool
	// written has those that the new commit adds or changes, and the directories above them.
	// The value is true for a submodule.
	written    map[string]bool
	submodules []string
	// everything says that a file has changed which bears on how others are checked out.
	everything bool
}

func (g *git) compare(ctx context.Context, from, to string) (changes, error) {
	output, err := g.run(ctx, "diff-tree", "-r", "-z", "--raw", "--no-renames", "--ignore-submodules=none", from, to)
	c := changes{removed: map[string]bool{}, written: map[string]bool{}}
	records := strings.Split(output, "\x00")
	for i := 0; i+1 < len(records); i += 2 {
		// A record is ":OLDMODE NEWMODE OLD NEW STATUS", and then the path.
		_, newMode, _ := strings.Cut(records[i], " ")
		name := records[i+1]
		c.everything = c.everything || name == submodulesFile || strings.EqualFold(path.Base(name), ".gitattributes")
		if !strings.HasSuffix(records[i], "A") {
			c.removed[name] = true
		}
		if strings.HasSuffix(records[i], "D") {
			continue
		}
		c.written[name] = strings.HasPrefix(newMode, "160000")
		if c.written[name] {
			c.submodules = append(c.submodules, name)
		}
		for dir := path.Dir(name); dir != "." && dir != "/"; dir = path.Dir(dir) {
			c.written[dir] = false
		}
	}
	return c, err
}

// covers reports whether a path of the working tree is part of the changes.
func (c changes) covers(name string) bool {
	_, listed := c.written[name]
	for dir := path.Dir(name); !listed && dir != "."; dir = path.Dir(dir) {
		listed = c.written[dir]
	}
	return listed
}

// remove takes the removed paths out of builder, which starts from base, and with them each directory that they
// leave empty, as a checkout does.
func (c changes) remove(builder *tree.Builder, base tree.Tree) error {
	// left counts the entries that stay in each directory which loses one.
	left := map[string]int{}
	for name := range c.removed {
		for name != "." {
			if err := builder.Remove(name); err != nil {
				return err
			}
			name = path.Dir(name)
			if _, counted := left[name]; !counted {
				dir, err := base.Lookup(name)
				if err != nil {
					return err
				}
				listing, err := base.List(dir)
				if err != nil {
					return err
				}
				left[name] = len(listing)
			}
			left[name]--
			if left[name] > 0 {
				break
			}
		}
	}
	return nil
}

// convert returns the tree that a clone of the commit would have. Given the tree of an earlier commit, it writes and
// hashes only what differs.
//
// git itself writes every file, by the code that a checkout uses, so attributes, filters and refusals are git's own.
func (g *git) convert(ctx context.Context, commit string, last snapshot) (tree.Tree, error) {
	if last.Commit == "" {
		return g.convertAll(ctx, commit)
	}
	changed, err := g.compare(ctx, last.Commit, commit)
	if err != nil {
		return tree.Tree{}, err
	}
	if changed.everything || len(changed.submodules) > mostNamedPaths {
		return g.convertAll(ctx, commit)
	}
	// In an empty working tree, a move from one commit to another leaves only the files that differ.
	if _, err := g.run(ctx, "read-tree", last.Commit); err != nil {
		return tree.Tree{}, err
	}
	if err := g.checkOut(ctx, commit, last.Commit); err != nil {
		return tree.Tree{}, err
	}
	base := last.tree()
	if _, err := base.Lookup(submodulesFile); err == nil && len(changed.submodules) > 0 {
		if err := g.updateSubmodules(ctx, changed.submodules); err != nil {
			return tree.Tree{}, err
		}
	}
	if err := g.pullLFS(ctx); err != nil {
		return tree.Tree{}, err
	}
	builder := tree.NewBuilder(base)
	if err := changed.remove(builder, base); err != nil {
		return tree.Tree{}, err
	}
	written, err := g.addWorkingTree(builder, changed.covers)
	if err != nil {
		return tree.Tree{}, err
	}
	return builder.Finish(&lazyContents{written: written, failed: &g.misled, all: func() (tree.Tree, error) {
		if err := g.create(snapshot{Commit: commit, Shallow: true}, len(commit) == 64); err != nil {
			return tree.Tree{}, err
		}
		return g.convertAll(ctx, commit)
	}})
}

func (g *git) convertAll(ctx context.Context, commit string) (tree.Tree, error) {
	if err := g.checkOut(ctx, commit); err != nil {
		return tree.Tree{}, err
	}
	if _, err := os.Lstat(path.Join(g.tree, submodulesFile)); err == nil {
		if err := g.updateSubmodules(ctx, nil); err != nil {
			return tree.Tree{}, err
		}
	}
	if err := g.pullLFS(ctx); err != nil {
		return tree.Tree{}, err
	}
	return g.workingTree()
}

// checkOut moves the index, the working tree and HEAD to a commit, from nothing or from another commit.
func (g *git) checkOut(ctx context.Context, commit string, from ...string) error {
	args := append([]string{"read-tree", "-m", "-u", "--no-recurse-submodules"}, from...)
	if _, err := g.run(ctx, append(args, commit)...); err != nil {
		return err
	}
	return g.inRepository(func(root *os.Root) error { return root.WriteFile(".git/HEAD", []byte(commit+"\n"), 0o644) })
}

// updateSubmodules checks out the named submodules, or all.
func (g *git) updateSubmodules(ctx context.Context, names []string) error {
	// Not shallow: a submodule's commit is seldom a tip, and not every server hands out others.
	args := []string{"submodule", "--quiet", "update", "--init", "--recursive", "--no-recommend-shallow", "--"}
	for _, name := range names {
		args = append(args, ":(literal)"+name)
	}
	_, err := g.run(ctx, args...)
	return err
}

// lazyContents has the files that a commit has changed. The server usually has the others. If it asks for one, as when
// it has deleted the earlier commit, the whole commit is checked out.
type lazyContents struct {
	written tree.Paths
	all     func() (tree.Tree, error)
	whole   tree.Tree
	failed  *atomic.Bool
}

func (c *lazyContents) Open(d tree.Digest) (content io.ReadCloser, err error) {
	if _, ok := c.written.Of[d]; ok {
		return c.written.Open(d)
	}
	if c.whole.Objects == nil {
		c.whole, err = c.all()
	}
	if err == nil {
		content, err = c.whole.Objects.Open(d)
	}
	if err != nil {
		c.failed.Store(true)
		// A fault is not retried by the upload, so the fetch can start again with an empty cache.
		return nil, fault.New(fault.Conflict, "check out an unchanged file: %v", err)
	}
	return content, nil
}
