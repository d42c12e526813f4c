package repository

import (
	"strings"
	"testing"
)

func TestCommitURL(t *testing.T) {
	commit := strings.Repeat("a", 40)
	for _, tc := range []struct {
		spec Spec
		want string
	}{
		{Spec{URL: "https://github.com/acme/infra.git"}, "https://github.com/acme/infra/commit/"},
		{Spec{URL: "git@github.com:acme/infra.git"}, "https://github.com/acme/infra/commit/"},
		{Spec{URL: "ssh://git@git.example:2222/a/b/c.git", Forge: GitLab}, "https://git.example/a/b/c/-/commit/"},
		{Spec{URL: "http://127.0.0.1:3000/acme/infra/", Forge: Gitea}, "http://127.0.0.1:3000/acme/infra/commit/"},
		{Spec{URL: "https://git.example/acme/infra.git"}, ""},
		{Spec{URL: "file:///srv/infra.git", Forge: Gitea}, ""},
	} {
		if got := strings.TrimSuffix(tc.spec.CommitURL(commit), commit); got != tc.want {
			t.Errorf("%s: got %q, want %q", tc.spec.URL, got, tc.want)
		}
	}
	if got := (Spec{URL: "https://github.com/acme/infra"}).CommitURL("1.2.0"); got != "" {
		t.Errorf("a version has the page %s", got)
	}
}
