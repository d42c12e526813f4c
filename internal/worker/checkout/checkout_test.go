package checkout

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"furrow/internal/core/tree"
)

var jobs = flag.Int("jobs", 150, "how many random jobs each kind of pool does")

// Each job finds a plain checkout, whatever the jobs before it did, and its patch makes its tree again.
func TestRandomJobsLeaveNothing(t *testing.T) {
	for _, kind := range []string{"watched", "unwatched", "idle ones meddled with"} {
		t.Run(kind, func(t *testing.T) {
			r, elsewhere := newRig(t, DefaultLimit), newRig(t, DefaultLimit)
			if kind == "unwatched" {
				r.blind()
			}
			random, contents := rand.New(rand.NewPCG(1, uint64(len(kind)))), tree.Memory{}
			code := commit(random, tree.Tree{}, contents, 60)
			for range *jobs {
				code = commit(random, code, contents, random.IntN(3))
				r.job(code, func(b Borrowed) {
					r.holds(b.Dir, code)
					for range random.IntN(8) {
						meddle(random, b.Dir)
					}
					var patch bytes.Buffer
					must(0, b.WritePatch(&patch))
					elsewhere.job(code, func(again Borrowed) {
						must(0, ApplyPatch(&patch, again.Dir))
						got, want := must(tree.Build(os.DirFS(again.Dir), nil)), must(tree.Build(os.DirFS(b.Dir), nil))
						if got.Root != want.Root {
							t.Fatalf("the patch misses %+v", must(tree.Diff(got, want)))
						}
					})
				})
				rested := restingPlace(r.idle[len(r.idle)-1].home)
				r.holds(rested, code)
				if kind == "idle ones meddled with" {
					meddle(random, rested)
				}
			}
			if made := len(r.homes()); made > *jobs/10 {
				t.Errorf("%d checkouts were made", made)
			}
		})
	}
}

func files(pairs ...string) tree.Tree {
	all := map[string]string{}
	for pair := range slices.Chunk(pairs, 2) {
		all[pair[0]] = pair[1]
	}
	return must(tree.FromFiles(all))
}

func TestACommitCostsWhatItChanged(t *testing.T) {
	r := newRig(t, DefaultLimit)
	var before stamp
	r.job(files("README.md", "1", "app/main.tf", "a", "db/main.tf", "b"), func(b Borrowed) {
		before = stampOf(must(lstat(b.Dir + "/app/main.tf")))
	})
	r.fetched = 0
	next := files("README.md", "2", "app/main.tf", "a", "db/main.tf", "b")
	r.job(next, func(b Borrowed) {
		r.holds(b.Dir, next)
		if after := stampOf(must(lstat(b.Dir + "/app/main.tf"))); after != before || r.fetched != 2 {
			t.Errorf("%d objects were fetched, and a file went from %v to %v", r.fetched, before, after)
		}
	})

	r.org = "org-2"
	r.fetched = 0
	r.job(next, func(Borrowed) {})
	if r.fetched != 6 || len(r.homes()) != 2 {
		t.Errorf("another organization fetched %d objects, and there are %d checkouts", r.fetched, len(r.homes()))
	}
}

func TestChangesAndPointers(t *testing.T) {
	pointer := "version https://git-lfs.github.com/spec/v1\noid sha256:" + strings.Repeat("0", 64) + "\nsize 1\n"
	r := newRig(t, DefaultLimit)
	r.job(files("a/big", pointer, "a/edited", pointer, "gone/x", pointer, "kind", "", "same", ""), func(b Borrowed) {
		root := must(os.OpenRoot(b.Dir))
		defer root.Close()
		must(0, errors.Join(
			root.WriteFile("a/edited", nil, 0o600), root.RemoveAll("gone"), root.Remove("kind"), root.Mkdir("kind", 0o700),
			root.MkdirAll("a/new/deep", 0o700), root.WriteFile("a/new/deep/big", []byte(pointer), 0o640),
			root.Chtimes("a/new/deep/big", longAgo, longAgo), root.Symlink("/etc", "a/link"),
		))
		want := []tree.Change{
			{Path: "a/edited", Kind: tree.Modified}, {Path: "a/link", Kind: tree.Added}, {Path: "a/new", Kind: tree.Added},
			{Path: "gone", Kind: tree.Removed}, {Path: "kind", Kind: tree.Removed}, {Path: "kind", Kind: tree.Added},
		}
		got := must(b.Changes())
		if !slices.EqualFunc(got, want, func(a, b tree.Change) bool { return a.Path == b.Path && a.Kind == b.Kind }) {
			t.Errorf("the changes are %+v", got)
		}
		if got := must(b.Pointers()); !slices.Equal(got, []string{"a/big", "a/new/deep/big"}) {
			t.Errorf("the pointers are %q", got)
		}

		var patch bytes.Buffer
		again := t.TempDir()
		must(0, errors.Join(os.Mkdir(again+"/a", 0o700), b.WritePatch(&patch, "a/link")))
		if err := ApplyPatch(bytes.NewReader(patch.Bytes()[:patch.Len()-1]), again); err == nil {
			t.Error("a patch that was cut short was taken")
		}
		must(0, ApplyPatch(&patch, again))
		if info := must(os.Stat(again + "/a/new/deep/big")); !info.ModTime().Equal(longAgo) || info.Mode() != 0o640 {
			t.Errorf("an added file has the time %s and the mode %s", info.ModTime(), info.Mode())
		}
		if names := must(namesIn(again + "/a")); !slices.Equal(names, []string{"edited", "new"}) {
			t.Errorf("the patch holds %q", names)
		}
	})
}

func TestATreeThatWasReplacedLeadsNowhere(t *testing.T) {
	r, outside, code := newRig(t, DefaultLimit), t.TempDir(), files("main.tf", "a")
	must(0, os.WriteFile(outside+"/kept", nil, 0o600))
	for _, replace := range []func(dir string) error{
		func(dir string) error { return os.Symlink(outside, dir) },
		func(dir string) error { return errors.Join(os.Mkdir(dir, 0o755), os.WriteFile(dir+"/x", nil, 0o600)) },
		func(string) error { return nil },
	} {
		r.job(code, func(b Borrowed) { must(0, errors.Join(os.RemoveAll(b.Dir), replace(b.Dir))) })
		r.job(code, func(b Borrowed) { must(0, os.WriteFile(b.Dir+"/secret", nil, 0o600)) })
		r.job(code, func(b Borrowed) { r.holds(b.Dir, code) })
	}
	if names := must(namesIn(outside)); !slices.Equal(names, []string{"kept"}) {
		t.Errorf("outside there is %q", names)
	}
}

func TestDamageIsFetchedAgain(t *testing.T) {
	code := files("a/one", "1", "a/two", "2", "b/three", "3")
	for _, damage := range []func(path string) error{
		func(path string) error { return os.WriteFile(path, []byte("x"), 0o600) },
		func(path string) error { return os.Truncate(path, 0) },
		func(path string) error { return errors.Join(os.Remove(path), os.Mkdir(path, 0o700)) },
		os.Remove,
	} {
		r := newRig(t, DefaultLimit)
		r.job(code, func(Borrowed) {})
		must(0, filepath.WalkDir(filepath.Dir(r.options.WorkRoot), func(path string, d fs.DirEntry, err error) error {
			if err != nil || d.IsDir() {
				return err
			}
			return damage(path)
		}))
		r.fetched = 0
		r.job(code, func(b Borrowed) { r.holds(b.Dir, code) })
		if r.fetched < 3 {
			t.Errorf("only %d objects were fetched", r.fetched)
		}
	}
}

func TestAFailedDownloadSpoilsNothing(t *testing.T) {
	r, first, second := newRig(t, DefaultLimit), files("a/x", "1", "b/x", "2"), files("a/x", "1", "b/x", "3")
	r.job(first, func(Borrowed) {})
	lying := r.code(second)
	honest := lying.Fetch
	lying.Fetch = func(ctx context.Context, wanted []tree.Digest, receive func(tree.Digest, io.Reader) error) error {
		if wanted[0] == tree.Sum([]byte("3")) {
			return receive(wanted[0], strings.NewReader("4"))
		}
		return honest(ctx, wanted, receive)
	}
	if _, err := r.Take(t.Context(), lying); err == nil || !strings.Contains(err.Error(), "arrived damaged") {
		t.Errorf("got %v", err)
	}
	for _, code := range []tree.Tree{first, second} {
		r.job(code, func(b Borrowed) { r.holds(b.Dir, code) })
	}
}

func diskUse(dir string) (used int64) {
	_ = filepath.WalkDir(dir, func(_ string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() {
			used += must(d.Info()).Size() + blockSize
		}
		return err
	})
	return used
}

func TestTheLimitIsKept(t *testing.T) {
	for _, limit := range []int64{0, 400 << 10} {
		r := newRig(t, limit)
		for i := range 12 {
			// The last ones are larger than the limit.
			code := files(fmt.Sprint("dir", i, "/file"), strings.Repeat("x", i*40<<10))
			r.job(code, func(b Borrowed) { r.holds(b.Dir, code) })
			if cached, idle := diskUse(r.options.CacheDir), diskUse(r.options.WorkRoot); max(cached, idle) > limit/2 {
				t.Fatalf("with a limit of %d, the cache has %d and the checkouts %d", limit, cached, idle)
			}
		}
		r.job(files("small", ""), func(Borrowed) {})
		r.Shed()
		r.tidying.Wait()
		if left := diskUse(filepath.Dir(r.options.WorkRoot)); left > 0 {
			t.Errorf("%d bytes were not shed", left)
		}
	}
}

func TestJobsRunSideBySide(t *testing.T) {
	r := newRig(t, 40*blockSize)
	var running sync.WaitGroup
	for i := range 4 {
		running.Go(func() {
			for n := range 20 {
				code := files("a/x", fmt.Sprint(n), "b/x", fmt.Sprint(i), "c", "same")
				c := must(r.Take(t.Context(), (&rig{org: r.org}).code(code)))
				if got := must(tree.Build(os.DirFS(restingPlace(c.home)), nil)); got.Root != code.Root {
					t.Errorf("job %d.%d got another tree", i, n)
				}
				must(0, os.WriteFile(restingPlace(c.home)+"/a/secret", nil, 0o600))
				c.Return()
			}
		})
	}
	running.Wait()
}

func TestNoCheckoutOutlivesItsWorker(t *testing.T) {
	r, code := newRig(t, DefaultLimit), files("main.tf", "a")
	working, waiting := must(r.Take(t.Context(), r.code(code))), must(r.Take(t.Context(), r.code(code)))
	dir := t.TempDir()
	inUse, notYet := Borrowed{Index: dir + "/1", Dir: dir + "/one"}, Borrowed{Index: dir + "/2", Dir: dir + "/two"}
	must(0, errors.Join(working.Lend(inUse.Index), waiting.Lend(notYet.Index), inUse.MoveIn()))

	Open(r.options).Close()
	if len(r.homes()) != 2 {
		t.Fatalf("another worker has left %q of a live one's checkouts", r.homes())
	}
	must(0, errors.Join(working.lock.Close(), waiting.lock.Close()))
	inUse.MoveOut()
	if _, err := os.Stat(inUse.Dir); err != nil {
		t.Errorf("a tree was handed back to a dead worker: %v", err)
	}
	Open(r.options).Close()
	if err := notYet.MoveIn(); !errors.Is(err, ErrGone) || len(r.homes()) > 0 {
		t.Errorf("got %v, and %q are left", err, r.homes())
	}
}

// BenchmarkWarm measures what a replay, and a plan, pay for a tree that the worker has had before.
func BenchmarkWarm(b *testing.B) {
	for _, size := range []int{1, 5000, 50000} {
		r, code := newRig(b, DefaultLimit), monorepo(size, "")
		var patch bytes.Buffer
		r.job(code, func(lent Borrowed) {
			must(0, os.MkdirAll(lent.Dir+"/roots/r0/.terraform", 0o755))
			must(0, os.WriteFile(lent.Dir+"/roots/r0/.terraform.lock.hcl", nil, 0o644))
			must(0, lent.WritePatch(&patch))
		})
		b.Run(fmt.Sprint("replay/", size), func(b *testing.B) {
			dir := filepath.Join(r.options.WorkRoot, "tree")
			for b.Loop() {
				c := must(r.Take(b.Context(), r.code(code)))
				must(0, errors.Join(c.MoveTo(dir), ApplyPatch(bytes.NewReader(patch.Bytes()), dir)))
				c.MoveBack(dir)
				c.Return()
				r.tidying.Wait()
			}
		})
		b.Run(fmt.Sprint("plan/", size), func(b *testing.B) {
			for b.Loop() {
				r.job(code, func(lent Borrowed) { must(lent.Changes()) })
			}
		})
	}
}
