package readset

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"furrow/internal/core/tree"
)

func change(kind tree.ChangeKind, entry tree.Kind, path string) tree.Change {
	return tree.Change{Path: path, Kind: kind, Entry: tree.Entry{Kind: entry}}
}

func touches(s Set, c tree.Change) bool { return len(s.Affected([]tree.Change{c})) == 1 }

func TestWhichChangesTouchASet(t *testing.T) {
	s := Merge(Set{
		Files:    []string{"app/main.tf", "conf/absent/x.json", "odd/\xff.txt"},
		Listings: []Listing{{Dir: "app", Pattern: "*.tf"}, {Dir: "data", Pattern: "*.csv", Deep: true}, {Dir: "flags"}},
		Subtrees: []string{"charts/web"},
	})
	stored, _ := json.Marshal(s)
	s = Set{}
	if err := json.Unmarshal(stored, &s); err != nil {
		t.Fatal(err)
	}
	for c, want := range map[tree.Change]bool{
		change(tree.Modified, tree.Executable, "app/main.tf"):  true,
		change(tree.Added, tree.File, "app/new.tf"):            true,
		change(tree.Added, tree.File, "app/README.md"):         false,
		change(tree.Added, tree.Link, "app/README.md"):         false,
		change(tree.Added, tree.File, "app/sub/new.tf"):        false,
		change(tree.Added, tree.File, "app2/main.tf"):          false,
		change(tree.Added, tree.File, "conf/absent/x.json"):    true,
		change(tree.Added, tree.Directory, "conf/absent"):      false,
		change(tree.Added, tree.Link, "conf/absent"):           true,
		change(tree.Added, tree.Link, "data"):                  true,
		change(tree.Removed, tree.File, "data/a/b/c.csv"):      true,
		change(tree.Modified, tree.File, "data/a/b/c.csv"):     false,
		change(tree.Added, tree.File, "data/a/notes.txt"):      false,
		change(tree.Modified, tree.Link, "data/a/more"):        true,
		change(tree.Added, tree.Directory, "flags/new"):        true,
		change(tree.Added, tree.File, "flags/old/x"):           false,
		change(tree.Modified, tree.File, "charts/web/a/b.yml"): true,
		change(tree.Modified, tree.File, "charts/webby/b.yml"): false,
		change(tree.Modified, tree.File, "odd/\xff.txt"):       true,
	} {
		if got := touches(s, c); got != want {
			t.Errorf("%s %c %q: touches is %t", c.Kind, c.Entry.Kind, c.Path, got)
		}
		if !touches(Merge(s, Everything("of doubt")), c) {
			t.Errorf("%q does not touch everything", c.Path)
		}
	}
}

func TestALargeSetIsCoarsenedWhereItIsCrowded(t *testing.T) {
	s := Set{Files: []string{"envs/prod/eu/main.tf", "envs/prod/eu/vars.tf"}}
	for i := range 9000 {
		s.Files = append(s.Files, fmt.Sprintf("site%d/page%d/index.html", i%3, i))
	}
	merged := Merge(s)
	if stored, _ := json.Marshal(merged); len(stored) > MaxSize+100 {
		t.Errorf("the set takes %d bytes", len(stored))
	}
	for _, name := range []string{"README.md", "envs/prod/eu/README.md"} {
		if touches(merged, change(tree.Added, tree.File, name)) {
			t.Errorf("%s counts; the subtrees are %v", name, merged.Subtrees)
		}
	}
	var edits []tree.Change
	for _, name := range s.Files {
		edits = append(edits, change(tree.Modified, tree.File, name))
	}
	if got := len(merged.Affected(edits)); got != len(edits) {
		t.Errorf("only %d of %d files still count", got, len(edits))
	}
}

func TestMergeLosesNothingAndIsStable(t *testing.T) {
	paths := rapid.Custom(func(t *rapid.T) string {
		return strings.Join(rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "c.tf"}), 1, 3).Draw(t, "steps"), "/")
	})
	listings := rapid.Custom(func(t *rapid.T) Listing {
		return Listing{
			Dir:     rapid.OneOf(paths, rapid.Just(".")).Draw(t, "dir"),
			Pattern: rapid.SampledFrom([]string{"", "*", "*.tf", "a"}).Draw(t, "pattern"),
			Deep:    rapid.Bool().Draw(t, "deep"),
		}
	})
	sets := rapid.Custom(func(t *rapid.T) Set {
		return Set{
			Files:    rapid.SliceOfN(paths, 0, 3).Draw(t, "files"),
			Listings: rapid.SliceOfN(listings, 0, 3).Draw(t, "listings"),
			Subtrees: rapid.SliceOfN(paths, 0, 1).Draw(t, "subtrees"),
		}
	})
	rapid.Check(t, func(t *rapid.T) {
		a, b := sets.Draw(t, "a"), sets.Draw(t, "b")
		c := change(
			rapid.SampledFrom([]tree.ChangeKind{tree.Added, tree.Removed, tree.Modified}).Draw(t, "kind"),
			rapid.SampledFrom([]tree.Kind{tree.File, tree.Link, tree.Directory}).Draw(t, "entry"),
			paths.Draw(t, "path"),
		)
		merged := Merge(a, b)
		if touches(merged, c) != (touches(a, c) || touches(b, c)) {
			t.Fatalf("the merged set %v judges otherwise than its parts", merged)
		}
		if !merged.Equal(Merge(b, merged, a)) || !slices.Equal(merged.Lines(), Merge(b, a).Lines()) {
			t.Fatalf("merging again changes %v", merged)
		}
	})
}
