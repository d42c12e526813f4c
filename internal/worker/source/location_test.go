package source

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"furrow/internal/archive"
	"furrow/internal/core/fault"
	"furrow/internal/core/source"
	"furrow/internal/testenv"
)

// moduleSite serves one repository in every way that the engines can fetch a module. Its
// environment leads github.com and git.example there too.
type moduleSite struct {
	url, host, dir string
	env            []string
	// moving is where /moving says that the code is.
	moving atomic.Value
}

func newModuleSite(t *testing.T) *moduleSite {
	s := &moduleSite{dir: t.TempDir()}
	shell(t, s.dir, `git init -q acme/infra.git; cd acme/infra.git; mkdir -p mods/a mods/b
		version() { for d in . mods/a mods/b; do echo "# $d $1" >$d/main.tf; done; git add .; git commit -qm $1; git tag $1; }
		version v1; git branch old; version v2
		git archive --prefix=infra-v2/ -o ../../forge.tar.gz v2; git archive -o ../../m.zip v1; cd ../..
		git -C acme/infra.git archive v1 | bzip2 >m.tar.bz2; git -C acme/infra.git archive v2 | xz >m.txz
		cp m.txz unnamed; sha256sum m.* >SUMS`)
	var signatures atomic.Int64
	url, trust := serveTLS(t, func(w http.ResponseWriter, r *http.Request) {
		const module = "/api/acme/infra/aws/"
		asked := r.FormValue("terraform-get") == "1"
		locate := func(location string) {
			w.Header().Set(locationHeader, location)
			w.WriteHeader(http.StatusNoContent)
		}
		_, password, _ := r.BasicAuth()
		switch name := r.URL.Path; {
		case name == "/.well-known/terraform.json":
			w.Header().Set("Content-Type", "application/json")
			_, _ = io.WriteString(w, `{"modules.v1": "/api/"}`)
		case strings.HasPrefix(name, "/api/") != (r.Header.Get("Authorization") == "Bearer hunter2-token"):
			w.WriteHeader(http.StatusUnauthorized)
		case name == module+"versions":
			_, _ = io.WriteString(w,
				`{"modules": [{"versions": [{"version": "1.0.0"}, {"version": "2.0.0"}, {"version": "1.10.0"}, {"version": `+
					`"3.0.0-rc1"}]}]}`)
		case name == module+"1.10.0/download":
			locate("git::https://github.com/acme/infra.git//mods?ref=v1")
		case name == module+"2.0.0/download":
			locate("/m.txz?token=hunter2")
		case name == module+"1.0.0/download":
			_, _ = io.WriteString(w, `{"location": "https://`+r.Host+`/m.zip"}`)
		case name == "/header" && asked:
			locate("git::https://github.com/acme/infra.git//mods?ref=v1")
		case name == "/meta":
			_, _ = io.WriteString(
				w,
				`<html><head><meta name="terraform-get" content="https://`+r.Host+`/m.zip?a=1&amp;b=2"/></head></html>`,
			)
		case name == "/moving" && asked:
			locate(fmt.Sprintf("%s?sig=hunter2-%d", s.moving.Load(), signatures.Add(1)))
		case name == "/private" && password == "hunter2":
			http.ServeFile(w, r, filepath.Join(s.dir, "m.zip"))
		default:
			http.ServeFile(w, r, filepath.Join(s.dir, name))
		}
	})
	s.url, s.host = url, strings.TrimPrefix(url, "https://")
	rewrites := fmt.Sprintf("[url \"file://%s/\"]\ninsteadOf = https://github.com/\n"+
		"insteadOf = ssh://git@git.example/\ninsteadOf = https://jo@git.example/\n", s.dir)
	s.env = []string{trust, "GIT_CONFIG_GLOBAL=" + tempFile(t, rewrites), "TF_TOKEN_" + s.host + "=hunter2-token"}
	return s
}

// moduleText returns the main.tf of the directory that a run would happen in.
func moduleText(t *testing.T, req Request) string {
	t.Helper()
	result, dir := fetchToDisk(t, req)
	matches, err := filepath.Glob(filepath.Join(dir, result.Subdir, req.Address.Subdir, "main.tf"))
	if err != nil || len(matches) != 1 {
		t.Fatalf("%s has %v, %v", req.Address, matches, err)
	}
	text, err := os.ReadFile(matches[0])
	must(t, err)
	return string(text)
}

func TestSourcesAreWhatTheEnginesFetch(t *testing.T) {
	s := newModuleSite(t)
	zip, err := os.ReadFile(filepath.Join(s.dir, "m.zip"))
	must(t, err)
	modules := []struct{ source, version, want string }{
		{source: "github.com/acme/infra", want: ". v2"},
		{source: "github.com/acme/infra/mods/a?ref=v1&depth=1", want: "mods/a v1"},
		{source: "git@git.example:acme/infra.git//mods/b?ref=origin/old", want: "mods/b v1"},
		{source: "git::https://jo@git.example/acme/infra.git?ref=v2~1", want: ". v1"},
		{source: s.url + "/forge.tar.gz//*/mods/a", want: "mods/a v2"},
		{source: s.url + "/m.tar.bz2?checksum=file:" + s.url + "/SUMS", want: ". v1"},
		{source: s.url + "/unnamed//mods/b?archive=tar.xz", want: "mods/b v2"},
		{source: fmt.Sprintf("%s/m.zip?checksum=sha256:%x", s.url, sha256.Sum256(zip)), want: ". v1"},
		{source: s.url + "/header//a", want: "mods/a v1"},
		{source: s.url + "/meta", want: ". v1"},
		{source: s.host + "/acme/infra/aws", want: ". v2"},
		{source: s.host + "/acme/infra/aws//b", version: "~> 1.0", want: "mods/b v1"},
	}
	var blocks string
	for i, m := range modules {
		address, version := m.source, ""
		if m.version != "" {
			address, version = m.source+"?version="+m.version, fmt.Sprintf("version = %q", m.version)
		}
		blocks += fmt.Sprintf("module \"m%d\" {\nsource = %q\n%s\n}\n", i, m.source, version)
		if got := moduleText(t, request(t, address, s.env...)); got != "# "+m.want+"\n" {
			t.Errorf("%s gave %q, want %q", address, got, m.want)
		}
	}
	for _, engine := range []string{"tofu", "terraform"} {
		dir := t.TempDir()
		must(t, os.WriteFile(filepath.Join(dir, "main.tf"), []byte(blocks), 0o600))
		get := exec.Command(testenv.Program(t, engine), "get", "-no-color")
		get.Dir, get.Env = dir, append(request(t, ".", s.env...).Env, "CHECKPOINT_DISABLE=1")
		output, err := get.CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v\n%s", engine, err, output)
		}
		for i, m := range modules {
			_, rest, _ := strings.Cut(string(output), fmt.Sprintf("- m%d in ", i))
			installed, _, _ := strings.Cut(rest, "\n")
			wantFile(t, filepath.Join(dir, installed), "main.tf", "# "+m.want)
		}
	}
}

func TestLocationsAreFollowedAsTheyChange(t *testing.T) {
	s := newModuleSite(t)
	req := request(t, s.url+"/moving", s.env...)
	for _, step := range [][2]string{
		{"./m.zip", "# . v1"}, {"/m.zip//mods/a", "# mods/a v1"}, {"/m.zip", "# . v1"}, {s.url + "/m.txz", "# . v2"},
	} {
		s.moving.Store(step[0])
		req.Known, _ = wantContent(t, req, step[1])
		wantUnchanged(t, req) // The signature is new at each poll.
	}
	for location, mention := range map[string]string{"/absent.zip": "404", "/moving": "more than 10"} {
		s.moving.Store(location)
		wantError(t, req, "", mention)
	}
	s.moving.Store("file://" + s.dir)
	wantError(t, req, fault.Invalid, "cannot be fetched")
	wantError(t, request(t, s.url+"/SUMS", s.env...), fault.Invalid, "neither an archive")
	wantError(
		t, request(t, s.url+"/m.zip?checksum=md5:"+strings.Repeat("0", 32), s.env...), fault.Invalid,
		"checksum is md5:",
	)
	wantError(t, request(t, s.url+"/unnamed?checksum=file:"+s.url+"/SUMS", s.env...), "", "no line for unnamed")
}

func TestPrivateArchivesAndRegistries(t *testing.T) {
	s := newModuleSite(t)
	req := request(t, s.url+"/private", s.env...)
	wantError(t, req, "", "404")
	req.Credentials = source.Credentials{Username: "jo", Password: "hunter2\n"}
	wantContent(t, req, "# . v1")
	wantContent(
		t,
		request(t, s.url+"/private", s.env[0], "NETRC="+tempFile(t, "machine "+s.host+" login jo password hunter2")),
		"# . v1",
	)

	req = request(t, s.host+"/acme/infra/aws?version=1.0.0", s.env[0])
	wantError(t, req, "", "TF_TOKEN_127_0_0_1")
	req.Credentials.Password = "hunter2-token"
	req.Known, _ = wantContent(t, req, "# . v1")
	if req.Known != "1.0.0" {
		t.Errorf("the revision is %q", req.Known)
	}
	wantUnchanged(t, req)
	wantError(t, request(t, s.host+"/acme/infra/aws?version=>2.0", s.env...), "", "none of the module's 4 versions")
	if got := registryToken("my-mods.example", environment{
		"TF_TOKEN_my__mods_Example": "right",
		"TF_TOKEN_example":          "other",
	}); got != "right" {
		t.Errorf("the token is %q", got)
	}
}

func TestOCIPackageIsWhatOpenTofuFetches(t *testing.T) {
	zip := zipOf(t, "# one")
	manifest := fmt.Sprintf(
		`{"schemaVersion": 2, "mediaType": "application/vnd.oci.image.manifest.v1+json", "artifactType": %q,
		"layers": [{"mediaType": "archive/zip", "digest": %q, "size": %d}]}`,
		ociModulePackage, archive.Digest(zip), len(zip),
	)
	digest := archive.Digest([]byte(manifest))
	url, trust := serveTLS(t, func(w http.ResponseWriter, r *http.Request) {
		switch name := strings.TrimPrefix(r.URL.Path, "/v2/acme/vpc/"); {
		case name == "/token" && r.FormValue("scope") == "repository:acme/vpc:pull":
			_, _ = io.WriteString(w, `{"token": "granted"}`)
		case r.Header.Get("Authorization") != "Bearer granted":
			w.Header().Set(
				"WWW-Authenticate",
				`Bearer realm="https://`+r.Host+`/token",service="s",scope="repository:acme/vpc:pull"`,
			)
			w.WriteHeader(http.StatusUnauthorized)
		case name == "/v2/":
		case name == "blobs/"+archive.Digest(zip):
			_, _ = w.Write(zip)
		case name == "manifests/latest", strings.HasPrefix(name, "manifests/sha256:"):
			w.Header().Set("Content-Type", "application/vnd.oci.image.manifest.v1+json")
			w.Header().Set("Docker-Content-Digest", digest)
			_, _ = io.WriteString(w, manifest)
		default:
			http.NotFound(w, r)
		}
	})
	address := "oci://" + strings.TrimPrefix(url, "https://") + "/acme/vpc"
	req := request(t, address, trust)
	req.Known, _ = wantContent(t, req, "# one")
	wantUnchanged(t, req)
	wantContent(t, request(t, address+"?digest="+digest, trust), "# one")
	wantError(t, request(t, address+"?digest="+archive.Digest(nil), trust), "", "another digest")
	wantError(t, request(t, address+"?tag=absent", trust), "", "404")

	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "main.tf"), fmt.Appendf(nil, "module \"m\" { source = %q }", address), 0o600))
	shell(t, dir, "env '"+trust+"' tofu get")
	wantFile(t, dir, ".terraform/modules/m/main.tf", "# one")
}
