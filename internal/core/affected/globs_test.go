package affected_test

import (
	"strings"
	"testing"

	"furrow/internal/core/affected"
	"furrow/internal/core/readset"
	"furrow/internal/core/tree"
)

func globMatches(t *testing.T, glob, subdir, name string) bool {
	diff := func(string, string) ([]tree.Change, error) {
		return []tree.Change{{Path: name, Kind: tree.Modified}}, nil
	}
	from, to := affected.Copy{Archive: "1", Subdir: subdir}, affected.Copy{Archive: "2"}
	touched, err := affected.Touched(readset.Set{}, []string{glob}, from, to, diff)
	must(t, err)
	return touched
}

func TestGlobsAreRelativeToTheRootModule(t *testing.T) {
	for _, c := range []struct {
		glob, subdir, name string
		want               bool
	}{
		{"../../policies/**", "envs/prod", "policies/a/b.rego", true},
		{"../../policies/**", "envs/prod", "envs/policies/b.rego", false},
		{"../../policies", "envs/prod", "policies/a/.b", true},
		{"../../policies/", "envs/prod", "policies2/a", false},
		{"./*.md", "envs/prod", "envs/prod/README.md", true},
		{"*.md", "envs/prod", "envs/prod/docs/a.md", false},
		{"*.md", "envs/prod", "README.md", false},
		{"**/*.{yml,yaml}", "", "a/b/c.yaml", true},
		{"../..", "envs/prod", "README.md", true},
		{".", "envs/prod", "envs/prod/a/b", true},
		{".", "envs/prod", "envs/test/a", false},
		{"a.txt", "odd[1]/{x}", "odd[1]/{x}/a.txt", true},
		{"a.txt", "repo-*", "repo-1.2/a.txt", true},
	} {
		must(t, affected.CheckGlob(c.glob))
		if got := globMatches(t, c.glob, c.subdir, c.name); got != c.want {
			t.Errorf("%q in %q matches %q: %t", c.glob, c.subdir, c.name, got)
		}
	}
}

func TestBadGlobsAreRefused(t *testing.T) {
	for _, glob := range []string{
		"", "/etc/**", "!*.md", "a[", "{a,b", `..\policies`, "a/**/../b", "{..,a}/b", strings.Repeat("{a,b}", 5),
		strings.Repeat("a", 513),
	} {
		if affected.CheckGlob(glob) == nil {
			t.Errorf("%q is accepted", glob)
		}
	}
}

func TestEachPairOfArchivesIsComparedOnceForAnOrganization(t *testing.T) {
	var cache affected.DiffCache
	loads := 0
	load := func(string, string) ([]tree.Change, error) {
		loads++
		return nil, nil
	}
	for _, orgID := range []string{"one", "one", "two"} {
		_, err := cache.For(orgID, load)("a", "b")
		must(t, err)
	}
	if loads != 2 {
		t.Errorf("the pair was compared %d times for two organizations", loads)
	}
}
