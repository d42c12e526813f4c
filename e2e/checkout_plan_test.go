package e2e

import (
	"net/http/cgi"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
)

// serveClone returns an empty clone of a repository that is served on loopback.
func serveClone(top shell) (clone shell, url string) {
	top.ok("git", "init", "-q", "--bare", "-b", "main", "infra.git")
	site := httptest.NewServer(&cgi.Handler{
		Path: filepath.Join(strings.TrimSpace(top.ok("git", "--exec-path").stdout.String()), "git-http-backend"),
		Env:  []string{"GIT_PROJECT_ROOT=" + top.dir, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=team"},
	})
	top.t.Cleanup(site.Close)
	url = site.URL + "/infra.git"
	top.ok("git", "clone", "-q", url, "infra")
	return top.in("infra"), url
}

func mergeToMain(clone shell, changes files) {
	clone.t.Helper()
	clone.write(changes).ok("sh", "-c",
		"git add -A && git -c user.name=t -c user.email=t@example.com commit -qm change && git push -q origin HEAD:main")
}

func TestTheStockCLIPlansFromASubdirectoryOfACheckout(t *testing.T) {
	t.Parallel()
	s := newServer(t)
	repo, url := serveClone(s.shell)
	const root = `variable "v" {}
module "base" { source = "../../base" }
output "o" { value = "${module.base.v} ${var.v}" }`
	mergeToMain(repo, files{
		"base/main.tf": `output "v" { value = "merged" }`, "envs/app/main.tf": root, "vars/app.tfvars": `v = "filed"`,
	})
	const varFiles = "varFiles: [../../vars/app.tfvars]"
	s.settle(sourceDoc("git", "git::"+url+"//envs/app", varFiles), sourceDoc("local", "./infra/envs/app", varFiles))

	repo.write(files{"base/main.tf": `output "v" { value = "edited" }`})
	for name, engine := range map[string]string{"git": "tofu", "local": "terraform"} {
		app := repo.in("envs/app").write(files{"cloud.tf": cloud(name)}).with("TF_DATA_DIR=" + t.TempDir())
		app.ok(engine, "init")
		app.ok(engine, "plan").says(`"merged filed" -> "edited filed"`)
	}

	// A module that lies anywhere else is uploaded alone, and is planned as it is.
	s.settle(sourceDoc("base", "git::"+url+"//base"))
	alone := s.in("copy").write(files{"main.tf": cloud("base") + `output "v" { value = "alone" }`})
	alone.ok("tofu", "init")
	alone.ok("tofu", "plan").says(`"merged" -> "alone"`)
}
