package applyset

import (
	"strings"
	"testing"
)

func TestRepositoryName(t *testing.T) {
	for remote, want := range map[string]string{
		"https://git.example/team/infra.git":           "git.example/team/infra",
		"https://token@Git.Example/team/infra/?key=k":  "git.example/team/infra",
		"https://me:p/a@ss@git.example/team/infra.git": "git.example/team/infra",
		"ssh://git@git.example:2222/team/infra.git":    "git.example/team/infra",
		"git@git.example:team/infra.git":               "git.example/team/infra",
		"/srv/git/infra.git":                           "",
		"file:///srv/git/infra.git":                    "",
		"":                                             "",
	} {
		if got := RepositoryName(remote); got != want {
			t.Errorf("%q gave %q, want %q", remote, got, want)
		}
	}
}

func FuzzRepositoryNameDropsPasswords(f *testing.F) {
	f.Add("p@ss/w:rd")
	f.Fuzz(func(t *testing.T, password string) {
		if strings.Contains(password, "\n") {
			return
		}
		if got := RepositoryName("https://me:" + password + "@git.example/infra.git"); got != "git.example/infra" {
			t.Errorf("the password %q gave %q", password, got)
		}
	})
}
