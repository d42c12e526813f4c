package source

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	"furrow/internal/core/engine"
	"furrow/internal/core/fault"
)

var accepted = map[string]Address{
	"git::https://git.example/infra.git": {Kind: Git, URL: "https://git.example/infra.git"},
	"git::https://git.example/infra.git//a/./b/?ref=feat/x": {
		Kind:   Git,
		URL:    "https://git.example/infra.git",
		Subdir: "a/b",
		Ref:    "feat/x",
	},
	"git::ssh://git@git.example:2222/infra?ref=v1%2Bb": {
		Kind: Git,
		URL:  "ssh://git@git.example:2222/infra",
		Ref:  "v1+b",
	},
	"git::git@git.example:acme/infra.git//app?ref=v3": {
		Kind:   Git,
		URL:    "git@git.example:acme/infra.git",
		Subdir: "app",
		Ref:    "v3",
	},
	"git::file:///srv/infra//app":      {Kind: Git, URL: "file:///srv/infra", Subdir: "app"},
	"git::http://127.0.0.1:3000/infra": {Kind: Git, URL: "http://127.0.0.1:3000/infra"},
	"https://dl.example/m.zip//app?version=2": {
		Kind:   HTTPS,
		URL:    "https://dl.example/m.zip?version=2",
		Subdir: "app",
	},
	"http://[::1]:80/m.tgz":         {Kind: HTTPS, URL: "http://[::1]:80/m.tgz"},
	"s3://mods/net 1%.tar.gz//vpc":  {Kind: S3, URL: "s3://mods/net 1%.tar.gz", Subdir: "vpc"},
	"gs://my_mods/a/b.zip":          {Kind: GCS, URL: "gs://my_mods/a/b.zip"},
	"azblob://acct/mods/a/b.zip//.": {Kind: Azure, URL: "azblob://acct/mods/a/b.zip"},
	".":                             {Kind: Local, URL: "."},
	".//app":                        {Kind: Local, URL: ".", Subdir: "app"},
	"../infra//app":                 {Kind: Local, URL: "../infra", Subdir: "app"},
	"/srv/what?":                    {Kind: Local, URL: "/srv/what?"},
}

// spellings maps the engines' other ways to write an address to the one that String gives.
var spellings = map[string]string{
	"github.com/acme/infra":                       "git::https://github.com/acme/infra.git",
	"github.com/acme/infra.git//x?ref=v1&depth=1": "git::https://github.com/acme/infra.git//x?ref=v1",
	"git::github.com/acme/infra/a//b":             "git::https://github.com/acme/infra.git//a/b",
	"bitbucket.org/acme/infra//x/../y":            "git::https://bitbucket.org/acme/infra.git//y",
	"git@git.example:acme/infra.git//x?ref=origin/main": "" +
		"git::ssh://git@git.example/acme/infra.git//x?ref=origin/main",
	"git::https://acme@dev.azure.com/acme/p/_git/r?ref=": "git::https://acme@dev.azure.com/acme/p/_git/r",
	"git::https://jo.doe-at-123456789012@h/r?ref=main~2": "git::https://jo.doe-at-123456789012@h/r?ref=main~2",
	"git::https://AcmeInfrastructure2024@h/AcmeInfrastructure2024/r": "" +
		"git::https://AcmeInfrastructure2024@h/AcmeInfrastructure2024/r",
	"git::/srv/r//x":             "git::file:///srv/r//x",
	"git://h/r":                  "git::git://h/r",
	"hg::http://h/r//x?rev=v1.2": "hg::http://h/r//x?rev=v1.2",
	"https://h/m//*/app?b=2&archive=tar.xz&a=1":             "https://h/m//*/app?b=2&a=1",
	"https::https://h/m?archive=0":                          "https://h/m?archive=false",
	"https://h/m.zip?checksum=" + strings.Repeat("AB", 16):  "https://h/m.zip?checksum=md5:" + strings.Repeat("ab", 16),
	"https://h/m.zip?checksum=file:https://h/SUMS":          "https://h/m.zip?checksum=file:https://h/SUMS",
	"s3::https://s3-eu-west-1.amazonaws.com/b/a%20b.zip//x": "s3://b/a b.zip//x?region=eu-west-1",
	"b.c.s3.us-gov-west-1.amazonaws.com/m.txz?version=7":    "s3://b.c/m.txz?version=7&region=us-gov-west-1",
	"s3.amazonaws.com/b/modules/vpc":                        "s3://b/modules/vpc?archive=false",
	"s3::b.s3.amazonaws.com/m?archive=zip&aws_profile=p":    "s3://b/m?aws_profile=p",
	"s3::http://127.0.0.1:9000/b/m.zip?region=r":            "s3://b/m.zip?region=r&endpoint=http://127.0.0.1:9000",
	"s3://b/modules/?requester_pays=1":                      "s3://b/modules?requester_pays=true&archive=false",
	"gcs::https://www.googleapis.com/storage/v1/b/m.zip#12": "gs://b/m.zip?version=12",
	"www.googleapis.com/storage/v1/b/vpc//x":                "gs://b/vpc//x?archive=false",
	"acme/vpc/aws//modules/x?version=>= 1.2, < 2":           "acme/vpc/aws//modules/x?version=>=+1.2,+<+2",
	"Modules.Example:443/acme/vpc/aws":                      "modules.example/acme/vpc/aws",
	"oci://h:5000/acme/vpc//x?tag=v1":                       "oci://h:5000/acme/vpc//x?tag=v1",
	"file:///srv/a%20b//x":                                  "/srv/a b//x",
	`..\infra\app`:                                          "../infra/app",
}

var refused = map[string]string{
	"git::https://ghp_hunter2@h/r":                            "credential",
	"git::https://glpat-hunter2@h/r":                          "credential",
	"git::https://hunter2hunter2hunter2@h/r":                  "credential",
	"s3::https://hunter2@h/b/k.zip":                           "credential",
	"s3::https://h/b/k.zip?aws_access_key_secret=hunter2":     "credential",
	"s3://b/k?endpoint=https://u:hunter2@h":                   "credential",
	"https://h/m.zip?checksum=file:https://h/s?token=hunter2": "credential",
	"s3::https://h/b/a%3Fb.zip":                               "rename",
	"s3://b/dir/?version=1":                                   "names no archive",
	"https://h/m?archive=rar":                                 "tar.xz",
	"git::https://h/r?depth=all":                              "depth",
	"git::https://h/r?ref=~1":                                 "ref",
	"git::https://h/r?checksum=md5:0":                         "unknown option",
	"gcs::https://h/storage/v1/b/m.zip":                       "www.googleapis.com",
	"gitlab.com/acme/infra/app?ref=v1":                        "git::https://",
	"acme/vpc/aws?version=newest":                             "constraint",
	"acme/vpc/aws?version=":                                   "constraint",
	"github.com/acme":                                         "github.com/ORG/REPO",
	"ssh://git@h/r":                                           "put git::",
	"oci://h/r:v1":                                            "?tag=",
	"":                                                        "empty",
	"app":                                                     "./app",
	"./a\nb":                                                  "control character",
	"./" + strings.Repeat("a", MaxLength):                     "2048",
	"//app":                                                   "no directory",
	"ftp://h/hunter2":                                         "unknown scheme",
	"https://git.example/r.git":                               "put git::",
	"https://u:hunter2@h/m.zip":                               "credential",
	"https://u:hunter2/x@h/m.zip":                             "credential",
	"https://h/m.zip?X-Amz-Signature=hunter2":                 "credential",
	"https://h/m.zip?sv=1&sig=hunter2":                        "credential",
	"https://h/m.zip?private_token=hunter2":                   "credential",
	"https://h/m.zip?a=1;token=hunter2":                       "malformed query",
	"https://h/m.zip?checksum=md5:0":                          "checksum",
	"https://h/m.zip#hunter2":                                 "#",
	"git::ssh://git:hunter2@h/r":                              "credential",
	"git::git:hunter2@h:r":                                    "credential",
	"git::ssh://h/r?sshkey=hunter2":                           "credential",
	"s3://id:hunter2@b/k":                                     "credential",
	"git::https://h/r?hunter2":                                "unknown option",
	"git::https://h/r?ref=a&ref=b":                            "more than one",
	"git::https://h/r?ref=--help":                             "ref",
	"git::https://h/r?ref=a:b":                                "ref",
	"git::https://h/r?ref=v1//app":                            "ref",
	"git::https://h/r//a/../../b":                             `".."`,
	"./a//../b":                                               `".."`,
	"git::ssh://-v/r":                                         "host",
	"git::ssh://-v@h/r":                                       "user name",
	"git::-v:r":                                               "transport",
	"git::h:-v":                                               "transport",
	"git::ext::true":                                          "transport",
	"git::ext::x://h/r":                                       "transport",
	"git::file://h/r":                                         "file:///",
	"s3://bucket":                                             "s3://bucket/key",
	"gs:///k":                                                 "gs://bucket/object",
	"azblob://acct/blob":                                      "account/container/blob",
	"azblob://a.example/c/b":                                  "account/container/blob",
}

func TestParseAccepts(t *testing.T) {
	for s, want := range accepted {
		if got, err := Parse(s); err != nil || got != want {
			t.Errorf("Parse(%q) = %#v, %v; want %#v", s, got, err, want)
		}
	}
}

func TestSpellings(t *testing.T) {
	for s, want := range spellings {
		if got, err := Parse(s); err != nil || got.String() != want {
			t.Errorf("Parse(%q) = %q, %v; want %q", s, got, err, want)
		}
	}
}

// A source's ID is a hash of this JSON, so any change to it would fetch and plan again.
func TestStoredFormIsThatOfTheFirstRelease(t *testing.T) {
	for s, want := range map[string]string{
		"git::git@h:a/r.git//app?ref=origin/main": `{"kind":"git","url":"git@h:a/r.git","subdir":"app","ref":"origin/main"}`,
		"https://h/m?z=%7e&&a":                    `{"kind":"https","url":"https://h/m?z=%7e\u0026\u0026a"}`,
		"https://b.s3.amazonaws.com/m.zip":        `{"kind":"https","url":"https://b.s3.amazonaws.com/m.zip"}`,
		"s3://b/a%20b":                            `{"kind":"s3","url":"s3://b/a%20b"}`,
		"gs://b/m":                                `{"kind":"gcs","url":"gs://b/m"}`,
		"azblob://acct/c/m":                       `{"kind":"azure","url":"azblob://acct/c/m"}`,
	} {
		a, err := Parse(s)
		if got, _ := json.Marshal(a); err != nil || string(got) != want {
			t.Errorf("%q is stored as %s, %v", s, got, err)
		}
	}
}

func TestRegistryVersions(t *testing.T) {
	offered := []string{"1.9.0", "v1.10.0", "2.0.0", "2.1.0-rc1", "nightly"}
	for constraint, want := range map[string]string{
		"":               "2.0.0",
		"~> 1.9":         "v1.10.0",
		"~> 1.9.0":       "1.9.0",
		"= 2.1.0-rc1":    "2.1.0-rc1",
		">= 2.1.0-rc1":   "",
		"< 2, != 1.10.0": "1.9.0",
	} {
		if got := (Address{Kind: Registry, Version: constraint}).Newest(offered); got != want {
			t.Errorf("%q chose %q, want %q", constraint, got, want)
		}
	}
	short := Address{Kind: Registry, URL: "acme/vpc/aws"}
	tofu, terraform := short.For(engine.Tofu), short.For(engine.Terraform)
	if !strings.Contains(tofu.URL, "opentofu") || !strings.Contains(terraform.URL, "terraform") ||
		tofu.For(engine.Terraform) != tofu {
		t.Errorf("the engines read it as %s and %s", tofu, terraform)
	}
}

func TestUnencrypted(t *testing.T) {
	for s, want := range map[string]bool{
		"http://h/m.zip": true, "git://h/r": true, "s3::http://h/b/m.zip": true, "hg::http://127.0.0.1.example/r": true,
		"http://[::1]/m.zip": false, "git@h:r": false, "s3://b/k": false,
	} {
		if a, err := Parse(s); err != nil || a.Unencrypted() != want {
			t.Errorf("%q: %v, %v", s, a.Unencrypted(), err)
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
	for s := range spellings {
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
