package tree

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"path"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// randomTree has few names and contents, so two of them often collide in every way.
func randomTree(random *rand.Rand) Tree {
	builder := NewBuilder(Tree{})
	for range random.IntN(12) {
		name := "."
		for range 1 + random.IntN(3) {
			name = path.Join(name, []string{"a", "a.b", "c"}[random.IntN(3)])
		}
		content := []byte(strings.Repeat("x", random.IntN(2)))
		file := Entry{Size: int64(len(content)), Digest: Sum(content)}
		entries := []Entry{
			file.WithPerm(0o644), file.WithPerm(0o755), file.WithPerm(0o600), {Kind: Link, Target: "c"},
			{Kind: Directory}, Entry{Kind: Directory}.WithPerm(0o700),
		}
		_ = builder.Add(name, entries[random.IntN(len(entries))]) // A path below a file is refused.
	}
	return must(builder.Finish(nil))
}

func flatten(t Tree) map[string]Entry {
	entries := map[string]Entry{}
	must(0, t.Walk(func(name string, e Entry) error {
		if e.Kind == Directory {
			e = Entry{Name: e.Name, Kind: Directory, Mode: e.Mode}
		}
		entries[name] = e
		return nil
	}))
	return entries
}

func TestADiffTurnsOneTreeIntoTheOther(t *testing.T) {
	random := rand.New(rand.NewPCG(18, 1))
	for range 2000 {
		from, to := randomTree(random), randomTree(random)
		now, want, builder := flatten(from), flatten(to), NewBuilder(from)
		for _, c := range must(Diff(from, to)) {
			old, exists := now[c.Path]
			_, hasParent := now[path.Dir(c.Path)]
			if exists == (c.Kind == Added) || !hasParent && path.Dir(c.Path) != "." || old == want[c.Path] {
				t.Fatalf("%s cannot be %s in %v", c.Path, c.Kind, now)
			}
			if c.Kind == Removed {
				delete(now, c.Path)
				must(0, builder.Remove(c.Path))
				continue
			}
			now[c.Path] = want[c.Path]
			must(0, builder.Add(c.Path, want[c.Path]))
		}
		if !maps.Equal(now, want) || must(builder.Finish(nil)).Root != to.Root {
			t.Fatalf("the changes give %v, want %v", now, want)
		}
	}
}

type countedObjects struct {
	Objects
	loads *int
}

func (c countedObjects) Listing(d Digest) (Listing, error) {
	*c.loads++
	return c.Objects.Listing(d)
}

func TestADiffLoadsOnlyWhatDiffers(t *testing.T) {
	files := map[string]string{}
	for i := range 200 {
		files[fmt.Sprintf("roots/%d/main.tf", i)] = fmt.Sprint(i)
	}
	before := must(FromFiles(files))
	files["roots/7/main.tf"] = "changed"
	after, loads := must(FromFiles(files)), 0
	after.Objects = countedObjects{after.Objects, &loads}
	changes := must(Diff(before, after))
	if len(changes) != 1 || changes[0].Path != "roots/7/main.tf" || changes[0].Kind != Modified || loads > 4 {
		t.Fatalf("%d loads found %v", loads, changes)
	}
}

func link(target string) *fstest.MapFile {
	return &fstest.MapFile{Mode: fs.ModeSymlink, Data: []byte(target)}
}

func TestATreeIsAFileSystem(t *testing.T) {
	disk := fstest.MapFS{
		"app/main.tf": {Data: []byte("main"), Mode: 0o644}, "app/run.sh": {Data: []byte("run"), Mode: 0o750},
		"empty": {Mode: fs.ModeDir | 0o755}, "env/app": link("../app"), "pipe": {Mode: fs.ModeNamedPipe},
		".git/HEAD": {}, "loop": link("loop"), "out": link("../x"), "absolute": link("/app"),
	}
	sound := must(Build(disk, func(name string, _ fs.DirEntry) bool {
		return slices.Contains([]string{".git", "loop", "out", "absolute"}, name)
	}))
	if err := fstest.TestFS(sound.FS(), "app/main.tf", "app/run.sh", "empty", "env/app"); err != nil {
		t.Fatal(err)
	}
	if top := must(sound.Top()); top.Count != 6 || top.Size != 7 {
		t.Errorf("the top is %+v", top)
	}
	resolved, e, err := sound.Resolve("env/app/../app/run.sh")
	if resolved != "app/run.sh" || e.Kind != Executable || e.Perm() != 0o750 || err != nil {
		t.Errorf("resolved %s as %+v: %v", resolved, e, err)
	}
	whole := must(Build(disk, nil))
	for _, name := range []string{"loop", "out", "absolute", "pipe", "app/main.tf/x"} {
		if _, err := fs.Stat(whole.FS(), name); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s gives %v", name, err)
		}
	}
	if _, err := whole.Lookup("env/app/main.tf"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("Lookup went through a link: %v", err)
	}
}

func TestAMissingObjectIsNoMissingFile(t *testing.T) {
	broken := Tree{Root: Sum([]byte("gone")), Objects: Memory{}}
	if _, err := broken.Lookup("main.tf"); err == nil || errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("the error is %v", err)
	}
}

func TestAWalkMeetsNoMoreThanTheTopCounts(t *testing.T) {
	objects, dir := Memory{}, Listing{}.Entry("")
	for range 40 {
		dir.Count = 0
		a, b := dir, dir
		a.Name, b.Name = "a", "b"
		dir = Listing{a, b}.Entry("")
		objects[dir.Digest] = Listing{a, b}.Encode()
	}
	visits := 0
	err := Tree{Root: dir.Digest, Objects: objects}.Walk(func(string, Entry) error {
		visits++
		return nil
	})
	if !errors.Is(err, ErrMalformed) || visits > 2 {
		t.Fatalf("%d visits ended with %v", visits, err)
	}
}

var sample = Listing{
	Listing{}.Entry("dir"),
	{Name: "key", Kind: File, Mode: 0o600, Size: 300, Digest: Digest{1}},
	{Name: "link", Kind: Link, Target: "dir"},
	{Name: "run", Kind: Executable, Size: 1, Digest: Digest{2}},
}

// Stored trees are found by these digests, so the encoding may never change.
func TestTheEncodingIsFixed(t *testing.T) {
	got := sample.Digest().String()
	if got != "5751cd665b12c3476219cc6620f50b9d7264798c26cf06c710ea10aa8dd7d9f7" {
		t.Fatalf("the digest is %s", got)
	}
}

func TestBadListingsAreRefused(t *testing.T) {
	file := func(name string) Entry { return Entry{Name: name, Kind: File, Digest: Digest{1}} }
	for what, listing := range map[string]Listing{
		"a parent": {file("..")}, "a path": {file("a/b")}, "no name": {file("")}, "a NUL": {file("a\x00")},
		"a long name": {file(strings.Repeat("a", 256))}, "twice": {file("a"), file("a")},
		"disorder":   {file("b"), file("a")},
		"setuid":     {{Name: "a", Kind: Executable, Mode: 0o4755, Digest: Digest{1}}},
		"a bad size": {{Name: "a", Kind: File, Size: -1, Digest: Digest{1}}},
		"no target":  {{Name: "a", Kind: Link}}, "no kind": {{Name: "a", Digest: Digest{1}}},
	} {
		if _, err := DecodeListing(listing.Encode()); !errors.Is(err, ErrMalformed) {
			t.Errorf("a listing with %s gives %v", what, err)
		}
	}
}

func FuzzDecodeListing(f *testing.F) {
	f.Add(sample.Encode())
	f.Add(sample.Encode()[:40])
	f.Add(Listing{}.Encode())
	f.Fuzz(func(t *testing.T, encoded []byte) {
		listing, err := DecodeListing(encoded)
		if err != nil {
			if !errors.Is(err, ErrMalformed) {
				t.Fatalf("the error is %v", err)
			}
			return
		}
		builder := NewBuilder(Tree{})
		for _, e := range slices.Backward(listing) {
			if err := builder.Add(e.Name, e); err != nil || path.Base(path.Join("top", e.Name)) != e.Name {
				t.Fatalf("%+v is no entry: %v", e, err)
			}
		}
		if must(builder.Finish(nil)).Root != Sum(encoded) || !bytes.Equal(listing.Encode(), encoded) {
			t.Fatalf("%v has two encodings", listing)
		}
	})
}
