package connect

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"furrow/internal/core/fault"
	"furrow/internal/core/repository"
)

func TestEverySpellingOfAURLLeadsToItsSite(t *testing.T) {
	for url, want := range map[string]string{
		"https://git.example/acme/infra.git":        "https://git.example [acme infra]",
		"git::https://git.example:443/Acme/infra/":  "https://git.example [Acme infra]",
		"https://git.example:8443/a/b/c/infra.git":  "https://git.example:8443 [a b c infra]",
		"git@git.example:acme/infra.git":            "https://git.example [acme infra]",
		"ssh://git@git.example:2222/acme/infra.git": "https://git.example [acme infra]",
		"http://127.0.0.1:3000/acme/my.infra.git":   "http://127.0.0.1:3000 [acme my.infra]",
		"http://git.example/acme/infra.git":         "is an https or ssh address",
		"file:///srv/acme/infra.git":                "is an https or ssh address",
		"https://git.example/infra.git":             "ends in OWNER/NAME",
		"https://git.example/acme/in%3Ffra":         "ends in OWNER/NAME",
		"https://git.example/acme/%2E%2E/infra":     "ends in OWNER/NAME",
	} {
		site, path, err := locate(repository.Spec{URL: url})
		got := fmt.Sprint(site, " ", path)
		if err != nil {
			got = err.Error()
		}
		if !strings.HasSuffix(got, want) {
			t.Errorf("%s: got %q, want %q", url, got, want)
		}
	}
}

func TestWhatIsLackingIsNamed(t *testing.T) {
	gitHub := repository.Spec{URL: "https://git.example/acme/infra", Forge: repository.GitHub, Secret: "forge"}
	for _, c := range []struct {
		spec   repository.Spec
		secret map[string]string
		want   string
	}{
		{repository.Spec{URL: gitHub.URL}, map[string]string{"token": "t"}, "set the Repository's forge"},
		{gitHub, map[string]string{"sshKey": "k"}, "the key apiToken or token"},
		{gitHub, map[string]string{"token": "two\nlines"}, "a token of one line"},
		{gitHub, map[string]string{"appID": "1"}, "all of the keys"},
		{gitHub, map[string]string{"appID": "1", "installationID": "2", "privateKey": "k"}, "not an RSA key"},
	} {
		client, err := New(c.spec, c.secret, time.Now)
		if client != nil || !fault.Is(err, fault.Invalid) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want an error with %q", err, c.want)
		}
	}
}

func TestRunsNeverGetTheAPIToken(t *testing.T) {
	spec := repository.Spec{URL: "https://git.example/acme/infra", Forge: repository.Gitea}
	given := spec.Credentials(map[string]string{"token": "reads", "apiToken": "writes"}, repository.AppToken{})
	if given.Password != "reads" || strings.Contains(fmt.Sprintf("%#v", given), "writes") {
		t.Errorf("runs get %#v", given)
	}
}
