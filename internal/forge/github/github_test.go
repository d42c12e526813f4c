package github

import (
	"net/url"
	"testing"
)

func TestEachKindOfSiteHasItsAPI(t *testing.T) {
	for host, want := range map[string]string{
		"GitHub.com":       "https://api.github.com/",
		"acme.ghe.com":     "https://api.acme.ghe.com/",
		"git.example:8443": "https://git.example:8443/api/v3/",
	} {
		if got := apiOf(&url.URL{Scheme: "https", Host: host}).String(); got != want {
			t.Errorf("%s: got %s, want %s", host, got, want)
		}
	}
}
