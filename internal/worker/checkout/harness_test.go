package checkout

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"furrow/internal/core/tree"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// rig is a pool, and a server that counts the objects which it sends.
type rig struct {
	testing.TB
	*Pool
	org     string
	fetched int
}

func newRig(t testing.TB, limit int64) *rig {
	dir := t.TempDir()
	r := &rig{TB: t, org: "org-1"}
	r.Pool = Open(Options{
		WorkRoot: filepath.Join(dir, "work"), CacheDir: filepath.Join(dir, "cache"), Limit: limit,
		Log: slog.New(slog.NewTextHandler(failOnWrite{t}, nil)),
	})
	t.Cleanup(func() { r.Close() })
	return r
}

type failOnWrite struct{ testing.TB }

func (f failOnWrite) Write(line []byte) (int, error) {
	f.Errorf("the pool logged: %s", line)
	return len(line), nil
}

// blind makes the pool work as it does without inotify.
func (r *rig) blind() {
	r.watcher.close()
}

func (r *rig) code(t tree.Tree) Code {
	fetch := func(_ context.Context, wanted []tree.Digest, receive func(tree.Digest, io.Reader) error) error {
		for _, d := range wanted {
			r.fetched++
			content, err := t.Objects.Open(d)
			if err != nil {
				content = io.NopCloser(bytes.NewReader(must(t.Objects.Listing(d)).Encode()))
			}
			if err := receive(d, content); err != nil {
				return err
			}
		}
		return nil
	}
	return Code{Org: r.org, Root: t.Root, Fetch: fetch}
}

// job does work in a checkout of the tree, as a runner would, and waits for the pool to tidy up.
func (r *rig) job(t tree.Tree, work func(Borrowed)) {
	c := must(r.Take(r.Context(), r.code(t)))
	dir := must(os.MkdirTemp(r.options.WorkRoot, "job"))
	b := Borrowed{Index: filepath.Join(dir, "index"), Dir: filepath.Join(dir, "tree")}
	must(0, c.Lend(b.Index))
	must(0, b.MoveIn())
	work(b)
	b.MoveOut()
	c.Return()
	r.tidying.Wait()
	must(0, os.RemoveAll(dir))
}

// holds checks that a directory is a plain checkout of the tree.
func (r *rig) holds(dir string, t tree.Tree) {
	r.Helper()
	got := must(tree.Build(os.DirFS(dir), nil))
	if got.Root != t.Root {
		r.Fatalf("the checkout differs from its tree by %+v", must(tree.Diff(t, got)))
	}
	must(0, filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
		stat := must(lstat(path))
		_, marked := unix.Lgetxattr(path, "user.left", nil)
		odd := d.Type()&^(fs.ModeDir|fs.ModeSymlink) != 0 || stat.Mode&0o7000 != 0 || path == dir && !hasPerm(stat, topPerm)
		if odd || marked == nil || !d.IsDir() && stat.Nlink != 1 || must(d.Info()).ModTime().Equal(longAgo) {
			r.Fatalf("%s is not as in a plain checkout: %+v", path, stat)
		}
		return err
	}))
}

func (r *rig) homes() []string {
	return must(filepath.Glob(r.options.WorkRoot + "/" + homePrefix + "*"))
}

var longAgo = time.Unix(1e9, 123456789)

func randomPath(random *rand.Rand) string {
	names := make([]string, 1+random.IntN(3))
	for i := range names {
		names[i] = []string{"a", "b", "c", "d d"}[random.IntN(4)]
	}
	return strings.Join(names, "/")
}

// commit makes some random changes to a tree. Contents have one size, so that sizes give no change away.
func commit(random *rand.Rand, base tree.Tree, contents tree.Memory, changes int) tree.Tree {
	builder := tree.NewBuilder(base)
	for range changes {
		content := fmt.Appendf(nil, "%d", random.IntN(10))
		contents[tree.Sum(content)] = content
		file := tree.Entry{Kind: tree.File, Size: 1, Digest: tree.Sum(content)}
		entries := []tree.Entry{
			file, file, file, file.WithPerm(0o755), file.WithPerm(0o400),
			{Kind: tree.Link, Target: randomPath(random)},
			{Kind: tree.Directory}, {Kind: tree.Directory}, tree.Entry{Kind: tree.Directory}.WithPerm(0o750),
		}
		if random.IntN(8) == 0 {
			must(0, builder.Remove(randomPath(random)))
		} else {
			_ = builder.Add(randomPath(random), entries[random.IntN(len(entries))]) // A file may be in the way.
		}
	}
	return must(builder.Finish(contents))
}

// meddle does to a tree one of the things that a run's scripts might. Many attempts fail, which is as well.
func meddle(random *rand.Rand, dir string) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return
	}
	defer root.Close()
	name, other := randomPath(random), randomPath(random)
	path := filepath.Join(dir, name)
	if info, err := root.Stat(name); err == nil && info.Mode().Type() == fs.ModeNamedPipe {
		return
	}
	actions := []func() error{
		func() error { return root.WriteFile(name, []byte("x"), 0o600) },
		func() error { return root.WriteFile(name+".secret", []byte("secret"), 0o600) },
		func() error { return root.RemoveAll(name) },
		func() error { return root.Rename(name, other) },
		func() error { return root.Symlink(other, name) },
		func() error { return root.MkdirAll(name+"/new", 0o700) },
		func() error { return root.Chmod(name, 0o711) },
		func() error { return root.Chmod(".", 0o700) },
		func() error { return root.Chtimes(name, longAgo, longAgo) },
		func() error { return unix.Lsetxattr(path, "user.left", []byte("secret"), 0) },
		func() error { return unix.Mkfifo(path, 0o600) },
		func() error {
			// A write through a hard link from outside the tree, with the time put back.
			outside := filepath.Join(dir, "..", "link")
			info, err := os.Lstat(path)
			if err != nil || !info.Mode().IsRegular() || os.Link(path, outside) != nil {
				return err
			}
			defer os.Remove(outside)
			_ = os.WriteFile(outside, []byte("y"), 0o600)
			return os.Chtimes(outside, info.ModTime(), info.ModTime())
		},
	}
	_ = actions[random.IntN(len(actions))]()
}

// monorepo has 200 roots, and files of 6 kB in all, ten to a directory.
func monorepo(files int, readme string) tree.Tree {
	all := map[string]string{"README.md": readme}
	for i := range files {
		all[fmt.Sprintf("roots/r%d/d%d/f%d", i%200, i/2000, i)] = strings.Repeat(fmt.Sprintf("%6d", i), 1000)
	}
	return must(tree.FromFiles(all))
}
