package source

import (
	"path/filepath"
	"strings"
	"testing"

	"furrow/internal/core/fault"
)

var accepted = map[string]Address{
	"git::https://git.example/infra.git":                    {Kind: Git, URL: "https://git.example/infra.git"},
	"git::https://git.example/infra.git//a/./b/?ref=feat/x": {Git, "https://git.example/infra.git", "a/b", "feat/x"},
	"git::ssh://git@git.example:2222/infra?ref=v1%2Bb":      {Git, "ssh://git@git.example:2222/infra", "", "v1+b"},
	"git::git@git.example:acme/infra.git//app?ref=v3":       {Git, "git@git.example:acme/infra.git", "app", "v3"},
	"git::file:///srv/infra//app":                           {Git, "file:///srv/infra", "app", ""},
	"git::http://127.0.0.1:3000/infra":                      {Kind: Git, URL: "http://127.0.0.1:3000/infra"},
	"https://dl.example/m.zip//app?version=2":               {HTTPS, "https://dl.example/m.zip?version=2", "app", ""},
	"http://[::1]:80/m.tgz":                                 {Kind: HTTPS, URL: "http://[::1]:80/m.tgz"},
	"s3://mods/net 1%.tar.gz//vpc":                          {S3, "s3://mods/net 1%.tar.gz", "vpc", ""},
	"gs://my_mods/a/b.zip":                                  {Kind: GCS, URL: "gs://my_mods/a/b.zip"},
	"azblob://acct/mods/a/b.zip//.":                         {Kind: Azure, URL: "azblob://acct/mods/a/b.zip"},
	".":                                                     {Kind: Local, URL: "."},
	".//app":                                                {Local, ".", "app", ""},
	"../infra//app":                                         {Local, "../infra", "app", ""},
	"/srv/what?":                                            {Kind: Local, URL: "/srv/what?"},
}

var refused = map[string]string{
	"":                                    "empty",
	"app":                                 "./app",
	"./a\nb":                              "control character",
	"./" + strings.Repeat("a", MaxLength): "2048",
	"//app":                               "no directory",
	"ftp://h/hunter2":                     "unknown scheme",
	"s3::https://h/b/k":                   "unknown scheme",
	"http://dl.example/m.zip":             "use https://",
	"http://127.0.0.1.example/m.zip":      "use https://",
	"git::http://git.example/r":           "use https://",
	"https://git.example/r.git":           "put git::",
	"https://u:hunter2@h/m.zip":           "credential",
	"https://u:hunter2/x@h/m.zip":         "credential",
	"https://h/m.zip?X-Amz-Signature=hunter2": "credential",
	"https://h/m.zip?sv=1&sig=hunter2":        "credential",
	"https://h/m.zip?private_token=hunter2":   "credential",
	"https://h/m.zip?a=1;token=hunter2":       "malformed query",
	"https://h/m.zip?checksum=md5:0":          "checksum",
	"https://h/m.zip#hunter2":                 "#",
	"git::https://hunter2@h/r":                "credential",
	"git::ssh://git:hunter2@h/r":              "credential",
	"git::git:hunter2@h:r":                    "credential",
	"git::ssh://h/r?sshkey=hunter2":           "credential",
	"s3://id:hunter2@b/k":                     "credential",
	"git::https://h/r?hunter2":                "unknown git option",
	"git::https://h/r?ref=a&depth=1":          "depth",
	"git::https://h/r?ref=a&ref=b":            "more than one",
	"git::https://h/r?ref=":                   "ref",
	"git::https://h/r?ref=--help":             "ref",
	"git::https://h/r?ref=a:b":                "ref",
	"git::https://h/r?ref=v1//app":            "ref",
	"git::https://h/r//a/../../b":             `".."`,
	"./a//../b":                               `".."`,
	"git::ssh://-v/r":                         "host",
	"git::ssh://-v@h/r":                       "ssh",
	"git::-v:r":                               "transport",
	"git::h:-v":                               "transport",
	"git::ext::true":                          "transport",
	"git::ext::x://h/r":                       "transport",
	"git::git://h/r":                          "transport",
	"git::/srv/r":                             "transport",
	"git::file://h/r":                         "file:///",
	"s3://bucket":                             "s3://bucket/key",
	"s3://bucket/k?region=x":                  "environment",
	"gs:///k":                                 "gs://bucket/object",
	"azblob://acct/blob":                      "account/container/blob",
	"azblob://a.example/c/b":                  "account/container/blob",
}

func TestParseAccepts(t *testing.T) {
	for s, want := range accepted {
		if got, err := Parse(s); err != nil || got != want {
			t.Errorf("Parse(%q) = %#v, %v; want %#v", s, got, err, want)
		}
	}
}

func TestParseRefusesWithoutEchoingSecrets(t *testing.T) {
	for s, want := range refused {
		_, err := Parse(s)
		if !fault.Is(err, fault.Invalid) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("Parse(%.60q) = %v, want a refusal that mentions %q", s, err, want)
		}
	}
}

func TestPinned(t *testing.T) {
	for ref, want := range map[string]bool{
		strings.Repeat("a1", 20): true, strings.Repeat("F0", 32): true,
		"": false, "main": false, "a1b2c3d": false, strings.Repeat("a", 20) + "x" + strings.Repeat("a", 19): false,
	} {
		if got := (Address{Kind: Git, Ref: ref}).Pinned(); got != want {
			t.Errorf("Pinned with ref %q = %v", ref, got)
		}
	}
}

func TestRepository(t *testing.T) {
	const infra = "git.example/acme/infra"
	for raw, want := range map[string]string{
		"https://Git.Example/Acme/Infra.git":        infra,
		"https://u@git.example:8443/acme/infra/":    infra,
		"ssh://git@git.example:2222/acme/infra.git": infra,
		"git@git.example:acme/infra.git":            infra,
		"git.example:/acme/infra":                   infra,
		"file:///srv/infra/.git":                    "/srv/infra",
		"":                                          "",
		"infra":                                     "",
	} {
		if got := Repository(raw); got != want {
			t.Errorf("Repository(%q) = %q, want %q", raw, got, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for s := range accepted {
		f.Add(s)
	}
	for s := range refused {
		f.Add(s)
	}
	f.Fuzz(func(t *testing.T, s string) {
		a, err := Parse(s)
		if err != nil {
			if !fault.Is(err, fault.Invalid) {
				t.Fatalf("not a refusal: %v", err)
			}
			return
		}
		for _, want := range []Address{a, a.Origin()} {
			if got, err := Parse(want.String()); err != nil || got != want {
				t.Fatalf("%#v came back from %q as %#v, %v", want, want.String(), got, err)
			}
		}
		if a.Subdir != "" && !filepath.IsLocal(a.Subdir) || strings.HasPrefix(a.Ref, "-") || strings.HasPrefix(a.URL, "-") {
			t.Fatalf("unsafe: %#v", a)
		}
		if a.Kind == Git && Repository(a.URL) == "" {
			t.Fatalf("no push could match %q", a.URL)
		}
	})
}
