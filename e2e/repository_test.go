package e2e

import (
	"net/http"
	"net/http/cgi" //nolint:gosec // git's own server is a CGI program.
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"furrow/internal/protocol"
)

// serveRepositories serves the git repositories below a directory on loopback, to whoever has the token.
func serveRepositories(t *testing.T, top shell, token string) string {
	git := &cgi.Handler{
		Path: filepath.Join(strings.TrimSpace(top.ok("git", "--exec-path").stdout.String()), "git-http-backend"),
		Env:  []string{"GIT_PROJECT_ROOT=" + top.dir, "GIT_HTTP_EXPORT_ALL=1"},
	}
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, given, _ := r.BasicAuth(); given != token {
			w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		git.ServeHTTP(w, r)
	}))
	t.Cleanup(site.Close)
	return site.URL
}

func TestMergingIsAllThatATeamDoesOnceARepositoryFollows(t *testing.T) {
	t.Parallel()
	const token, hookSecret = "token-of-the-forge", "between us"
	s, top := newServer(t, "--poll-interval=1h"), newShell(t)
	site := serveRepositories(t, top, token)
	commit := func(repo shell, changed files) string {
		const script = "git init -qb main && git add -A && git -c user.name=t -c user.email=t@example.com " +
			"commit -qm change && git rev-parse HEAD"
		return strings.TrimSpace(repo.write(changed).ok("sh", "-c", script).stdout.String())
	}
	stack := func(defaults string) string {
		return doc("Stack", "shop", "{defaults: "+defaults+", workspaces: [{name: app, spec: {source: ../roots/app}}]}")
	}
	const root = `variable "v" {}
resource "terraform_data" "a" { input = var.v }
`
	commit(top.in("modules.git"), files{"main.tf": `output "word" { value = "private" }`})
	infra := top.in("infra.git")
	commit(infra, files{
		"furrow/shop.yaml":  stack("{vars: {v: one}}"),
		"roots/app/main.tf": root + `output "o" { value = terraform_data.a.id }`,
	})
	infra.ok("git", "remote", "add", "origin", site+"/infra.git")
	s.ok("furrow", "apply", "-f", infra.path("furrow"), "--wait")
	id := string(s.status("app").Outputs["o"])

	repository := doc("Repository", "infra", "{url: '"+site+"/infra.git', branch: main, secret: forge, "+
		"webhookSecret: {secret: forge, key: hook}, documents: furrow/}")
	s.apply(repository, "--wait").exits(1).says("Secret forge does not exist")
	secret := doc("Secret", "forge", "{data: {token: "+token+", hook: "+hookSecret+"}}")
	s.apply(secret+"\n---\n"+repository, "--wait").exits(0).says("repository/infra is Ready")
	s.publishes("app", id)

	push := func(secret string) int {
		url := s.client.URL + protocol.WebhookPath(protocol.DefaultOrganization, "infra")
		req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, url, strings.NewReader("{}"))
		must(t, err)
		req.Header.Set("X-Gitlab-Token", secret)
		resp, err := s.client.HTTP.Do(req)
		must(t, err)
		resp.Body.Close()
		return resp.StatusCode
	}
	merged := commit(infra, files{
		"furrow/shop.yaml": stack("{vars: {v: two}}"),
		"roots/app/main.tf": root + `module "m" { source = "git::` + site + `/modules.git" }
output "o" { value = "${module.m.word} ${var.v}" }`,
	})
	equal(t, "the answer to another secret", push("another"), http.StatusUnauthorized)
	equal(t, "the answer to a push", push(hookSecret), http.StatusAccepted)
	equal(t, "the revision", s.awaitPublished("app", `"private two"`).Revision, merged)
	s.ok("furrow", "list", "repositories").says("Ready", merged[:12])

	printed := s.ok("furrow", "get", "stack", "shop", "-o", "yaml").stdout.String()
	s.apply(printed).exits(0).says("stack/shop unchanged", "workspace/app unchanged")

	broken := commit(infra, files{"furrow/shop.yaml": stack("{aprove: auto}")})
	s.apply(repository, "--wait").exits(1).says("furrow/shop.yaml:", "spec.defaults.aprove: unknown field")
	s.ok("furrow", "get", "repository", "infra").says("Failed", merged, broken, "/hooks/repositories/")
	s.publishes("app", `"private two"`)
}
