package workspace

import (
	"slices"
	"testing"
)

func TestPathsMustStayWithinTheSource(t *testing.T) {
	const git = "git::https://git.example/infra.git//envs/prod"
	for name, c := range map[string]struct {
		spec  Spec
		valid bool
	}{
		"to the top of a repository": {Spec{Source: git, Paths: []string{"../../policies/**"}}, true},
		"out of a repository":        {Spec{Source: git, Paths: []string{"../../../policies"}}, false},
		"out of an upload":           {Spec{Source: "./app", Upload: &Upload{Digest: "d"}, Paths: []string{"../a"}}, false},
		"before an upload":           {Spec{Source: "./app", Paths: []string{"../a"}}, true},
		"with an inline module":      {Spec{Module: "#", Paths: []string{"a"}}, false},
		"malformed":                  {Spec{Source: git, Paths: []string{"a["}}, false},
		"too many":                   {Spec{Source: git, Paths: slices.Repeat([]string{"a"}, 65)}, false},
	} {
		if problems := c.spec.Validate(); (len(problems) == 0) != c.valid {
			t.Errorf("paths %s: the problems are %v", name, problems)
		}
	}
}
