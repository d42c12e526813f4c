package repository

import (
	"strings"
	"testing"

	"furrow/internal/core/source"
)

func TestARepositoryHoldsEverySpellingOfItsURLAndNoOther(t *testing.T) {
	spec := Spec{URL: "https://git.example/acme/infra.git"}
	for text, want := range map[string]bool{
		"git::https://git.example/acme/infra.git//app?ref=v1": true,
		"git::https://Git.Example:443/Acme/Infra/":            true,
		"git::http://git.example/acme/infra":                  true,
		"git@git.example:acme/infra.git":                      true,
		"git::ssh://git@git.example:2222/acme/infra.git":      true,
		"git::https://git.example:8443/acme/infra.git":        false,
		"git::https://git.example/acme/infra-modules.git":     false,
		"git::https://git.example.org/acme/infra.git":         false,
		"hg::https://git.example/acme/infra":                  false,
	} {
		address, err := source.Parse(text)
		if err != nil || spec.Holds(address) != want {
			t.Errorf("%s: held is %v (%v)", text, !want, err)
		}
	}
}

func TestTheSetIsThatOfACheckout(t *testing.T) {
	for _, c := range [][3]string{
		{"https://git.example/acme/infra.git", "furrow/", "git.example/acme/infra.git/furrow"},
		{"git@git.example:acme/infra", "./a//b", "git.example/acme/infra.git/a/b"},
		{"http://127.0.0.1:3000/acme/infra", ".", "127.0.0.1/acme/infra.git"},
	} {
		if got := (Spec{URL: c[0], Documents: c[1]}).ApplySet(); got != c[2] {
			t.Errorf("%v gives %s", c, got)
		}
	}
}

func TestBadSpecsAreRefusedAtTheirField(t *testing.T) {
	const url = "https://git.example/a.git"
	for _, c := range []struct {
		spec Spec
		want string
	}{
		{Spec{}, "url: url is required"},
		{Spec{URL: "https://me:hunter2@git.example/a.git"}, "contains a credential; remove it, and name a Secret in secret"},
		{Spec{URL: url + "//app"}, "url: give the whole repository"},
		{Spec{URL: url + "?ref=main"}, "url: give the whole repository"},
		{Spec{URL: "http://git.example/a.git", Secret: "s"}, "url: credentials are never sent unencrypted"},
		{Spec{URL: url, Branch: "--upload-pack=x"}, "branch: "},
		{Spec{URL: url, Branch: "main~1"}, "branch: "},
		{Spec{URL: url, Branch: strings.Repeat("a", 40)}, "branch: "},
		{Spec{URL: url, Forge: "svn"}, "forge: "},
		{Spec{URL: url, Documents: "../x"}, "documents: "},
		{Spec{URL: url, Documents: "/x"}, "documents: "},
		{Spec{URL: url, Team: "t"}, "team: this is only for followed documents"},
	} {
		err := c.spec.Validate().Err()
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%+v gives %v", c.spec, err)
		}
	}
}
