package e2e

import (
	"archive/zip"
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/pem"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/cgi" //nolint:gosec // git's own server is a CGI program.
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"furrow/internal/testenv"
)

// writeSourceTree writes a root module in app whose output o is "VERSION linked". It needs a ../
// module, an executable and a symlink, and lies beside a symlink that leads nowhere.
func writeSourceTree(sh shell, version string) shell {
	sh.write(files{
		"base/main.tf": `output "v" { value = "` + version + `" }`,
		"app/data.txt": "linked",
		"app/run.sh":   "#!/bin/sh\ntest -L link && test -L stale && test ! -x data.txt\n",
		"app/main.tf": `module "base" { source = "../base" }
resource "terraform_data" "a" {
  provisioner "local-exec" { command = "./run.sh" }
}
output "o" { value = "${module.base.v} ${file("link")}" }`,
	}).ok("sh", "-c", "chmod +x app/run.sh && ln -sfn data.txt app/link && ln -sfn nowhere app/stale")
	return sh
}

// commitSourceTree commits a version to the branch main, and returns the commit.
func commitSourceTree(repo shell, version string) string {
	const script = "git init -qb main && git add -A && git -c user.name=t -c user.email=t@example.com commit -qm " +
		"change && git rev-parse HEAD"
	return strings.TrimSpace(writeSourceTree(repo, version).ok("sh", "-c", script).stdout.String())
}

func sourceTarball(t *testing.T, version string) []byte {
	sh := newShell(t)
	writeSourceTree(sh.in("tree"), version).ok("tar", "czf", "../tree.tar.gz", ".")
	return []byte(sh.read("tree.tar.gz"))
}

func sourceZip(t *testing.T, version string) []byte {
	var packed bytes.Buffer
	w, tree := zip.NewWriter(&packed), writeSourceTree(newShell(t), version)
	for _, name := range []string{"base/main.tf", "app/main.tf", "app/data.txt", "app/run.sh", "app/link", "app/stale"} {
		info, err := os.Lstat(tree.path(name))
		must(t, err)
		content := tree.read(name)
		if info.Mode()&fs.ModeSymlink != 0 {
			content, err = os.Readlink(tree.path(name))
			must(t, err)
		}
		header := &zip.FileHeader{Name: name}
		header.SetMode(info.Mode())
		entry, err := w.CreateHeader(header)
		must(t, err)
		_, err = io.WriteString(entry, content)
		must(t, err)
	}
	must(t, w.Close())
	return packed.Bytes()
}

// serveSources serves https on loopback, and returns the setting with which a worker trusts it.
func serveSources(t *testing.T, handler http.HandlerFunc) (url, trust string) {
	site := httptest.NewTLSServer(handler)
	t.Cleanup(site.Close)
	file := filepath.Join(t.TempDir(), "site.pem")
	must(t, os.WriteFile(file, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: site.Certificate().Raw}), 0o600))
	return site.URL, "SSL_CERT_FILE=" + file
}

func TestGitSourceFollowsItsBranchAndOutlivesItsRepository(t *testing.T) {
	t.Parallel()
	s, repo := newServer(t, "--poll-interval=1s"), newShell(t).in("infra")
	first := commitSourceTree(repo, "one")
	address := "git::file://" + repo.dir + "//app?ref="
	s.settle(sourceDoc("head", address+"main"), sourceDoc("pinned", address+first))
	s.publishes("head", `"one linked"`)
	equal(t, "the revision", s.declaredStatus("head").Revision, first)

	second := commitSourceTree(repo, "two")
	equal(t, "the revision", s.awaitPublished("head", `"two linked"`).Revision, second)
	s.ok("furrow", "get", "workspace", "head").says(second[:7])
	equal(t, "the pinned revision", s.declaredStatus("pinned").Revision, first)
	s.hasRun(1, "pinned")

	s.apply(sourceDoc("no-ref", address+"absent"), "--wait").exits(1).says("absent")
	s.apply(sourceDoc("no-dir", "git::file://"+repo.dir+"//nowhere"), "--wait").exits(1).says("nowhere")

	commitSourceTree(repo.write(files{"app/broken.tf": "\nlocals { a = = 1 }"}), "three")
	s.awaitCause("head", "TerminalError")
	s.ok("furrow", "get", "workspace", "head").says("broken.tf:2", "Invalid expression")
	s.publishes("head", `"two linked"`)
	equal(t, "the revision", s.declaredStatus("head").Revision, second)

	must(t, os.RemoveAll(repo.dir))
	s.ok("furrow", "delete", "workspace", "head", "--wait")
}

func TestPrivateGitSourceMovesOnSignedPushes(t *testing.T) {
	t.Parallel()
	const password, hookSecret = "correct horse", "between us"
	top := newShell(t)
	repo := top.in("infra.git")
	commitSourceTree(repo, "one")
	git := &cgi.Handler{
		Path: filepath.Join(strings.TrimSpace(top.ok("git", "--exec-path").stdout.String()), "git-http-backend"),
		Env:  []string{"GIT_PROJECT_ROOT=" + top.dir, "GIT_HTTP_EXPORT_ALL=1"},
	}
	site, trust := serveSources(t, func(w http.ResponseWriter, r *http.Request) {
		if user, given, _ := r.BasicAuth(); user != "deploy" || given != password {
			w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		git.ServeHTTP(w, r)
	})
	s := newServer(t, trust, "--poll-interval=1h", "FURROW_WEBHOOK_SECRET="+hookSecret)
	url := site + "/infra.git"
	s.apply(sourceDoc("app", "git::"+url+"//app"), "--wait").exits(1).says("give its credentials in a Secret")
	s.settle(
		doc("Secret", "git", "{data: {username: deploy, password: "+password+"}}"),
		sourceDoc("app", "git::"+url+"//app", "sourceSecret: git"),
	)
	s.publishes("app", `"one linked"`)

	sign := func(body, secret string) string {
		mac := hmac.New(sha256.New, []byte(secret))
		mac.Write([]byte(body))
		return hex.EncodeToString(mac.Sum(nil))
	}
	push := func(body, header, value string) int {
		req, err := http.NewRequestWithContext(
			t.Context(), http.MethodPost, s.client.URL+"/hooks/git", strings.NewReader(body),
		)
		must(t, err)
		req.Header.Set(header, value)
		resp, err := s.client.HTTP.Do(req)
		must(t, err)
		resp.Body.Close()
		return resp.StatusCode
	}
	for _, forge := range []struct {
		name, body, header string
		proof              func(body, secret string) string
	}{
		{"github", `{"repository":{"clone_url":%q}}`, "X-Hub-Signature-256", func(body, secret string) string {
			return "sha256=" + sign(body, secret)
		}},
		{"gitlab", `{"project":{"git_http_url":%q}}`, "X-Gitlab-Token", func(_, secret string) string { return secret }},
		{"gitea", `{"repository":{"clone_url":%q}}`, "X-Gitea-Signature", sign},
	} {
		commit, body := commitSourceTree(repo, forge.name), fmt.Sprintf(forge.body, url)
		equal(t, "the answer to a wrong signature",
			push(body, forge.header, forge.proof(body, "another")), http.StatusUnauthorized)
		equal(t, "the answer to no signature", push(body, forge.header, ""), http.StatusUnauthorized)
		equal(t, "the answer to "+forge.name, push(body, forge.header, forge.proof(body, hookSecret)), http.StatusAccepted)
		equal(t, "the revision", s.awaitPublished("app", `"`+forge.name+` linked"`).Revision, commit)
	}
	s.hasRun(4, "app")
	s.ok("furrow", "get", "secret", "git", "-o", "json").hides(password)
	s.process.hides(password, hookSecret)
}

func TestArchiveSourceIsPolledOnceForAllItsWorkspaces(t *testing.T) {
	t.Parallel()
	var archives sync.Map
	var polls, downloads, yardstick atomic.Int64
	archives.Store("/shared.tar.gz", sourceTarball(t, "one"))
	archives.Store("/alone.zip", sourceZip(t, "zip"))
	archives.Store("/corrupt.tar.gz", sourceTarball(t, "one")[:100])
	site, trust := serveSources(t, func(w http.ResponseWriter, r *http.Request) {
		stored, ok := archives.Load(r.URL.Path)
		if !ok {
			http.NotFound(w, r)
			return
		}
		data := stored.([]byte)
		etag := fmt.Sprintf(`"%x"`, sha256.Sum256(data))
		switch r.URL.Path {
		case "/alone.zip":
			yardstick.Add(1)
		case "/shared.tar.gz":
			polls.Add(1)
			if r.Method == http.MethodGet && r.Header.Get("If-None-Match") != etag {
				downloads.Add(1)
			}
		}
		w.Header().Set("ETag", etag)
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(data))
	})
	s := newServer(t, trust, "--poll-interval=1s")
	shared := site + "/shared.tar.gz//"
	s.settle(
		sourceDoc("a", shared+"app"), sourceDoc("b", shared+"app"), sourceDoc("base", shared+"base"),
		sourceDoc("zip", site+"/alone.zip//app"),
	)
	s.publishes("a", `"one linked"`)
	s.publishes("zip", `"zip linked"`)

	// A source with one workspace is the measure, since a busy machine slows both alike.
	polls.Store(0)
	yardstick.Store(0)
	eventually(t, "four polls", func() bool { return yardstick.Load() >= 4 })
	if n, alone := polls.Load(), yardstick.Load(); n >= 2*alone {
		t.Fatalf("a source with three workspaces was polled %d times, and a source with one %d times", n, alone)
	}
	s.hasRun(1, "a", "b", "base", "zip")

	archives.Store("/shared.tar.gz", sourceTarball(t, "two"))
	s.awaitPublished("a", `"two linked"`)
	s.awaitPublished("b", `"two linked"`)
	equal(t, "the number of downloads", downloads.Load(), 2)

	s.apply(sourceDoc("corrupt", site+"/corrupt.tar.gz"), "--wait").exits(1).says("corrupt.tar.gz")
	s.apply(sourceDoc("absent", site+"/absent.tar.gz"), "--wait").exits(1).says("404")
	s.hasRun(0, "corrupt", "absent")
}

func TestObjectSourcesFollowTheirObjects(t *testing.T) {
	t.Parallel()
	stores := map[string]testenv.ObjectStore{"s3": testenv.Moto(t), "gs": testenv.FakeGCS(t), "azblob": testenv.Azurite(t)}
	settings, docs := []string{"--poll-interval=1s"}, ""
	for name, store := range stores {
		store.CreateBucket(t, "modules")
		store.Put(t, "modules", "team/tree.tar.gz", sourceTarball(t, name))
		settings = append(settings, store.Env()...)
		docs += sourceDoc(name, store.Source("modules", "team/tree.tar.gz")+"//app")
	}
	s := newServer(t, settings...)
	s.settle(docs)
	for name, store := range stores {
		s.publishes(name, `"`+name+` linked"`)
		before := s.declaredStatus(name).Revision
		store.Put(t, "modules", "team/tree.tar.gz", sourceZip(t, "two"))
		if after := s.awaitPublished(name, `"two linked"`).Revision; before == "" || after == before {
			t.Errorf("the revision in %s went from %q to %q", name, before, after)
		}
		s.hasRun(2, name)
	}
}

func TestCredentialsInASourceAreRefusedUnshown(t *testing.T) {
	t.Parallel()
	sh := newShell(t)
	for _, source := range []string{
		"git::https://deploy:hunter2@127.0.0.1/infra.git",
		"git::https://ghp_hunter2@127.0.0.1/infra.git",
		"git::ssh://git:hunter2@127.0.0.1/infra.git",
		"git::ssh://git@127.0.0.1/infra.git?sshkey=hunter2",
		"https://deploy:hunter2@127.0.0.1/tree.tar.gz",
		"https://127.0.0.1/tree.tar.gz?X-Amz-Signature=hunter2",
		"s3://modules/tree.tar.gz?aws_access_key_secret=hunter2",
		"azblob://account/modules/tree.tar.gz?sig=hunter2",
	} {
		sh.write(files{"docs.yaml": sourceDoc("app", source)}).run(
			"furrow", "validate", "-f", "docs.yaml",
		).exits(1).says("docs.yaml:5", "source").hides("hunter2")
	}
}

func TestRegistrySourceFollowsItsConstraintButNeverAnEmptyDirectory(t *testing.T) {
	t.Parallel()
	top := newShell(t)
	repo := top.in("acme/infra.git")
	commitSourceTree(repo, "one")
	repo.ok("git", "tag", "v1.0.0")
	commitSourceTree(repo, "two")
	repo.ok("sh", "-ec", `git tag v1.1.0; git tag v2.0.0; git mv app/main.tf app/main.tf.old
		git -c user.name=t -c user.email=t@example.com commit -qm move; git tag v1.2.0`)
	var newest atomic.Value
	newest.Store("1.0.0")
	site, trust := serveSources(t, func(w http.ResponseWriter, r *http.Request) {
		call := strings.TrimPrefix(r.URL.Path, "/m/acme/app/aws/")
		switch version, isDownload := strings.CutSuffix(call, "/download"); {
		case call == "/.well-known/terraform.json":
			fmt.Fprint(w, `{"modules.v1": "/m/"}`)
		case r.Header.Get("Authorization") != "Bearer between us":
			w.WriteHeader(http.StatusUnauthorized)
		case isDownload:
			w.Header().Set("X-Terraform-Get", "git::https://git.example/acme/infra.git//app?ref=v"+version)
		default:
			fmt.Fprintf(w, `{"modules": [{"versions": [{"version": "2.0.0"}, {"version": %q}]}]}`, newest.Load())
		}
	})
	s := newServer(t, trust, "--poll-interval=1s",
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://"+top.dir+"/.insteadOf", "GIT_CONFIG_VALUE_0=https://git.example/")
	address := strings.TrimPrefix(site, "https://") + "/acme/app/aws?version=~> 1.0"
	s.settle(
		doc("Secret", "registry", "{data: {password: between us}}"),
		sourceDoc("app", address, "sourceSecret: registry", "approval: auto"),
	)
	s.publishes("app", `"one linked"`)
	newest.Store("1.1.0")
	equal(t, "the revision", s.awaitPublished("app", `"two linked"`).Revision, "1.1.0")

	newest.Store("1.2.0")
	s.awaitCause("app", "TerminalError")
	s.ok("furrow", "get", "workspace", "app").says("No configuration files")
	s.publishes("app", `"two linked"`)
	s.ok("furrow", "delete", "workspace", "app", "--wait")
}
