package discover

import (
	"maps"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"furrow/internal/core/ident"
)

func TestNoTwoPathsHaveOneName(t *testing.T) {
	part := rapid.SampledFrom([]string{
		"a", "b", "a-b", "a.b", "a--b", "a-", "-b", "a_b", "a b", "é", "è", "root", strings.Repeat("long", 25),
	})
	named := map[string]string{"root": ". "}
	rapid.Check(t, func(t *rapid.T) {
		for range 20 {
			dir := strings.Join(rapid.SliceOfN(part, 1, 3).Draw(t, "dir"), "/")
			env := rapid.OneOf(rapid.Just(""), part).Draw(t, "env")
			name := pathName("", dir, env)
			if other, taken := named[name]; ident.CheckName(name) != nil || taken && other != dir+" "+env {
				t.Fatalf("%q in %q is named %q, which is not valid, or is also the name of %q", env, dir, name, other)
			}
			named[name] = dir + " " + env
		}
	})
}

func TestLabelsComeFromThePath(t *testing.T) {
	got := labelsOf("envs/blue/eu-west-1/shop", "")
	want := map[string]string{
		"path": "envs/blue/eu-west-1/shop", "group": "envs/blue/eu-west-1", "env": "blue", "region": "eu-west-1",
		"component": "shop",
	}
	if !maps.Equal(got, want) {
		t.Errorf("the labels are %v, want %v", got, want)
	}
	got = labelsOf("shop", "prod")
	if !maps.Equal(got, map[string]string{"path": "shop", "env": "prod", "component": "shop"}) {
		t.Errorf("the labels of an environment are %v", got)
	}
}
