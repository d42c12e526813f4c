package e2e

import (
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/crypto/ssh/knownhosts"

	"furrow/internal/testenv"
)

func TestASourceSecretOpensPrivateModulesAndNothingElse(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		top := newShell(t)
		commitSourceTree(top.in("modules"), "private")
		git := &cgi.Handler{
			Path: filepath.Join(strings.TrimSpace(top.ok("git", "--exec-path").stdout.String()), "git-http-backend"),
			Env:  []string{"GIT_PROJECT_ROOT=" + top.dir, "GIT_HTTP_EXPORT_ALL=1"},
		}
		var token atomic.Value
		token.Store("hunter2-first")
		site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if _, given, _ := r.BasicAuth(); given != token.Load() {
				w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
				w.WriteHeader(http.StatusUnauthorized)
				return
			}
			git.ServeHTTP(w, r)
		}))
		t.Cleanup(site.Close)
		host, _ := testenv.NewSSHKey(t)
		user, key := testenv.NewSSHKey(t)
		addr := testenv.ServeGitOverSSH(t, host, map[string]testenv.SSHRepository{
			"modules": {Dir: top.path("modules"), Key: user.PublicKey()},
		})
		secret := func() string {
			return doc("Secret", "git", "{data: {token: "+token.Load().(string)+", sshKey: "+quote(key)+
				", knownHosts: "+quote(knownhosts.Line([]string{addr}, host.PublicKey()))+"}}")
		}
		s := newServer(t, "--poll-interval=1h")
		cache := s.host.path("worker/sources")
		// The first script has all that the plan kept. Its patterns do not match themselves.
		const search = `{ env; grep -rsah . ../.. $HOME $TMPDIR; } | grep -a 'hunter[2]\|PRIVAT[E] KEY\|FURROW_GI[T]'`
		infra := top.in("infra").write(files{"root/main.tf": `
module "web" { source = "git::` + site.URL + `/modules//base" }
module "ssh" { source = "git::ssh://git@` + addr + `/modules//base" }
resource "terraform_data" "search" {
  provisioner "local-exec" { command = ` + quote("! "+search) + ` }
  provisioner "local-exec" { command = "! cat ` + cache + `/*/snapshot" }
}
output "o" { value = "${module.web.v} ${module.ssh.v}" }`})
		commitSourceTree(infra, "one")

		app := sourceDoc("app", "git::"+site.URL+"/infra//root", "sourceSecret: git", "engine: {binary: "+engine+"}")
		s.settle(secret(), app)
		s.publishes("app", `"private private"`)
		s.ok("furrow", "get", "run", s.runs("app")[0].ID).says("change (t)")

		s.ok("sh", "-c", "test -s "+cache+"/*/snapshot")

		token.Store("hunter2-second")
		s.settle(secret(), app)
		s.hasRun(1, "app")
		s.ok("furrow", "delete", "workspace", "app", "--wait").hides("hunter2")
		s.process.hides("hunter2")
	})
}
