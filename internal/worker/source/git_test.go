package source

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"net"
	"net/http"
	"net/http/cgi"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/crypto/ssh/knownhosts"

	"furrow/internal/core/fault"
	"furrow/internal/core/source"
	"furrow/internal/testenv"
)

// shell runs a script in which `commit TEXT` commits everything, with TEXT in main.tf.
func shell(t *testing.T, dir, script string) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", `commit() { echo "$1" >main.tf; git add .; git commit -qm "$1"; }`+"\n"+script)
	cmd.Dir, cmd.Stderr = dir, t.Output()
	cmd.Env = []string{toolsPath(), "HOME=" + t.TempDir(), "GIT_ALLOW_PROTOCOL=file", "GIT_CONFIG_GLOBAL=" + tempFile(t,
		"[user]\nname = t\nemail = t@example.com\n[init]\ndefaultBranch = trunk\n[core]\nsafecrlf = false\n")}
	output, err := cmd.Output()
	must(t, err)
	return strings.TrimSpace(string(output))
}

// toolsPath is a PATH that has git-lfs and hg.
func toolsPath() string { return "PATH=" + testenv.BinDir() + ":" + os.Getenv("PATH") }

// withSubmodule returns a directory of two repositories: infra, which has lib as a submodule at an old commit.
func withSubmodule(t *testing.T) string {
	dir := t.TempDir()
	shell(t, dir, `git init -q lib; git init -q infra; (cd lib; commit old)
		(cd infra; git remote add origin "$PWD"; git submodule -q add ../lib lib; commit one); cd lib; commit new`)
	return dir
}

func TestGitRefs(t *testing.T) {
	for _, format := range []string{"sha1", "sha256"} {
		t.Run(format, func(t *testing.T) {
			dir := t.TempDir()
			ids := strings.Fields(shell(t, dir, `git init -q --object-format=`+format+`
				commit one; commit two; git tag light; git tag -am note annotated; git branch feat/x; git branch cafe
				commit three; git branch x/light; git rev-parse HEAD~2 HEAD~1 HEAD`))
			content := []string{"one", "two", "three"}
			for ref, i := range map[string]int{
				"":                         2,
				"trunk":                    2,
				"feat/x":                   1,
				"light":                    1,
				"annotated":                1,
				"refs/tags/annotated":      1,
				"cafe":                     1,
				ids[0]:                     0,
				ids[0][:8]:                 0,
				"origin/feat/x":            1,
				"origin/HEAD":              2,
				"refs/remotes/origin/cafe": 1,
				"light-1-g" + ids[2][:7]:   2,
			} {
				req := request(t, "git::file://"+dir)
				req.Address.Ref = ref
				req.Known, _ = wantContent(t, req, content[i])
				if req.Known != ids[i] {
					t.Errorf("ref %q is at %s, want %s", ref, req.Known, ids[i])
				}
				trace := tempFile(t, "")
				req.Env = append(req.Env, "GIT_TRACE="+trace)
				wantUnchanged(t, req)
				if ran, _ := os.ReadFile(trace); bytes.Contains(ran, []byte("git fetch")) ||
					req.Address.Pinned() != (len(ran) == 0) {
					t.Errorf("polling %q ran:\n%s", ref, ran)
				}
			}
			wantContent(t, request(t, "git::file://"+dir+"?ref=origin/trunk~2"), "one")
			wantError(t, request(t, "git::file://"+dir+"?ref=x"), "", `no branch or tag "x"`)
			wantError(t, request(t, "git::file://"+dir+"?ref="+strings.Repeat("1", len(ids[0]))), "", "not exactly one commit")

			req := request(t, "git::file://"+dir)
			req.Known = ids[2]
			shell(t, dir, "commit four")
			wantContent(t, req, "four")
		})
	}
}

func TestGitTreeSurvives(t *testing.T) {
	dir := filepath.Join(withSubmodule(t), "infra")
	shell(t, dir, `mkdir app; echo run >app/run.sh; chmod +x app/run.sh; ln -s nowhere app/stale
		echo 'main.tf export-ignore' >.gitattributes; commit two`)
	scratch := t.TempDir()
	req := request(t, "git::file://"+dir+"//app", "TMPDIR="+scratch, "GIT_DIR="+t.TempDir())
	_, tree := wantContent(t, req, "two")
	wantFile(t, tree, "lib/main.tf", "old")
	if info, err := os.Stat(filepath.Join(tree, "app/run.sh")); err != nil || info.Mode()&0o100 == 0 {
		t.Errorf("run.sh is not executable: %v", err)
	}
	if target, err := os.Readlink(filepath.Join(tree, "app/stale")); target != "nowhere" {
		t.Errorf("the dangling link leads to %q, %v", target, err)
	}
	for _, name := range []string{".git", "lib/.git"} {
		if _, err := os.Lstat(filepath.Join(tree, name)); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s is in the archive", name)
		}
	}

	req.Limits.Entries = 3
	wantError(t, req, fault.TooLarge, "3 entries")
	req.Limits.Entries = 0
	shell(t, dir, "ln -s ../.. app/out; commit three")
	wantError(t, req, fault.Invalid, `"app/out"`)
	if left, _ := os.ReadDir(scratch); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

func TestGitOverHTTPS(t *testing.T) {
	const password = `hunter2 $HOME'"%s`
	dir := withSubmodule(t)
	backend := &cgi.Handler{
		Path: filepath.Join(shell(t, dir, "git --exec-path"), "git-http-backend"),
		Env:  []string{"GIT_PROJECT_ROOT=" + dir, "GIT_HTTP_EXPORT_ALL=1"},
	}
	url, trust := serveTLS(t, func(w http.ResponseWriter, r *http.Request) {
		if user, given, _ := r.BasicAuth(); user != "deploy" || given != password {
			w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		backend.ServeHTTP(w, r)
	})
	trace, stored := tempFile(t, ""), tempFile(t, "")
	req := request(t, "git::"+url+"/infra", trust, "GIT_TRACE="+trace,
		"GIT_CONFIG_GLOBAL="+tempFile(t, "[credential]\nhelper = store --file "+stored+"\n"))
	wantError(t, req, "", "give its credentials in a Secret")
	req.Credentials = source.Credentials{Username: "deploy", Password: "not hunter2"}
	wantError(t, req, "", "Authentication failed")
	req.Credentials.Password = password + "\n"
	_, tree := wantContent(t, req, "one")
	wantFile(t, tree, "lib/main.tf", "old")
	named := req
	named.Address.URL, named.Credentials.Username = strings.Replace(req.Address.URL, "://", "://deploy@", 1), ""
	wantContent(t, named, "one")
	for what, file := range map[string]string{"a command line": trace, "the worker's credential store": stored} {
		if data, _ := os.ReadFile(file); bytes.Contains(data, []byte("hunter2")) {
			t.Errorf("the password is in %s", what)
		}
	}

	var leaked atomic.Bool
	elsewhere, _ := serveTLS(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" {
			leaked.Store(true)
		}
		w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
		w.WriteHeader(http.StatusUnauthorized)
	})
	for submodule, mention := range map[string]string{
		elsewhere + "/lib":       "prompts disabled",
		"file://" + dir + "/lib": "not allowed",
	} {
		shell(t, filepath.Join(dir, "infra"), "git config -f .gitmodules submodule.lib.url "+submodule+"; commit moved")
		wantError(t, req, "", mention)
	}
	if leaked.Load() {
		t.Error("the password went to a submodule's server")
	}
}

func TestCancellingEndsGitsHelpers(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	hungUp := make(chan struct{})
	url, trust := serveTLS(t, func(_ http.ResponseWriter, r *http.Request) {
		cancel()
		<-r.Context().Done()
		close(hungUp)
	})
	if _, err := Fetch(ctx, request(t, "git::"+url+"/infra", trust)); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v, want cancellation", err)
	}
	<-hungUp // the connection belongs to git-remote-https, a grandchild
}

func TestGitIsStoppedOnceItFillsTheDisk(t *testing.T) {
	url, trust := serveTLS(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	req := request(t, "git::"+url+"/infra?ref="+strings.Repeat("1", 40), trust)
	req.Limits.Packed, req.Limits.Unpacked = 10, 20 // less than an empty repository
	wantError(t, req, fault.TooLarge, "50 bytes")
}

func TestGitOverSSH(t *testing.T) {
	dir := t.TempDir()
	first := shell(t, dir, "git init -q; commit one; git rev-parse HEAD; commit two")
	host, _ := testenv.NewSSHKey(t)
	user, userKey := testenv.NewSSHKey(t)
	stranger, strangerKey := testenv.NewSSHKey(t)
	addr := testenv.ServeGitOverSSH(t, host, map[string]testenv.SSHRepository{
		"infra": {Dir: dir, Key: user.PublicKey()},
	})
	knownHosts := knownhosts.Line([]string{addr}, host.PublicKey())
	scratch := filepath.Join(t.TempDir(), "with space")
	must(t, os.Mkdir(scratch, 0o700))
	with := func(address string, c source.Credentials) Request {
		_, port, _ := net.SplitHostPort(addr)
		req := request(t, address, "GIT_SSH_COMMAND=ssh -F /dev/null -p "+port, "TMPDIR="+scratch)
		req.Credentials = c
		return req
	}

	address := "git::ssh://git@" + addr + "/infra"
	wantContent(t, with(address, source.Credentials{SSHKey: strings.TrimSpace(userKey), KnownHosts: knownHosts}), "two")
	wantContent(
		t, with("git::git@127.0.0.1:infra?ref="+first, source.Credentials{SSHKey: userKey, KnownHosts: knownHosts}), "one",
	)
	wantError(t, with(address, source.Credentials{SSHKey: strangerKey, KnownHosts: knownHosts}), "", "Permission denied")
	wantError(t, with(address, source.Credentials{
		SSHKey:     userKey,
		KnownHosts: knownhosts.Line([]string{addr}, stranger.PublicKey()),
	}), "", "known hosts")
	wantError(t, with(address, source.Credentials{Password: "hunter2"}), fault.Invalid, "only over https")
}
