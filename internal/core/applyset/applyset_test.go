package applyset

import (
	"fmt"
	"testing"
)

func TestWhoseDocument(t *testing.T) {
	const repo = "git.example/infra.git"
	for name, tc := range map[string]struct {
		owner  string
		origin Origin
		admits bool
		after  string
	}{
		"no owner": {"", Origin{Set: "a"}, true, "{a []}"},
		"no set":   {"a", Origin{}, false, "{a []}"},
		"a sibling": {
			repo + "/prod", Origin{Set: repo + "/staging"}, false, "{" + repo + "/prod [" + repo + "/staging]}",
		},
		"a longer name": {"prod", Origin{Set: "prod2"}, false, "{prod [prod2]}"},
		"named sets":    {"red/prod", Origin{Set: "blue/prod"}, false, "{red/prod [blue/prod]}"},
		"below":         {repo, Origin{Set: repo + "/prod"}, true, "{" + repo + "/prod []}"},
		"above": {
			repo + "/prod", Origin{Set: repo, File: repo + "/prod/a.yaml"}, true, "{" + repo + "/prod []}",
		},
		"above, after a move": {repo + "/prod", Origin{Set: repo, File: repo + "/all/a.yaml"}, true, "{" + repo + " []}"},
		"another host": {
			"ci-1/src/prod", Origin{Set: "ci-2/src/prod", Local: "ci-2/src/prod"}, true, "{ci-2/src/prod []}",
		},
		"another path": {
			"ci-1/src/prod", Origin{Set: "ci-1/src/qa", Local: "ci-1/src/qa"}, false, "{ci-1/src/prod [ci-1/src/qa]}",
		},
		"a remote was added": {
			"pc/src/prod", Origin{Set: repo + "/prod", Local: "pc/src/prod"}, true, "{" + repo + "/prod []}",
		},
		"a file of an app": {"app:shop", Origin{Set: repo + "/a.yaml", App: "app:shop"}, true, "{app:shop []}"},
		"the app of a file": {
			repo + "/a.yaml", Origin{Set: "app:shop", File: repo + "/a.yaml", App: "app:shop"}, true, "{app:shop []}",
		},
	} {
		m := Membership{Owner: tc.owner}
		if got := m.Admits(tc.origin); got != tc.admits {
			t.Errorf("%s: admitted is %t", name, got)
		}
		if got := fmt.Sprint(m.Applied(tc.origin, false)); got != tc.after {
			t.Errorf("%s: it is then in %s, want %s", name, got, tc.after)
		}
	}
}

func TestKeepersAreBounded(t *testing.T) {
	m := Membership{Owner: "prod"}
	for i := range 2 * MaxKeepers {
		m = m.Applied(Origin{Set: fmt.Sprint("tmp", i)}, false)
	}
	if len(m.Keepers) != MaxKeepers || m.Keepers[0] != fmt.Sprint("tmp", MaxKeepers) {
		t.Errorf("the keepers are %v", m.Keepers)
	}
}
