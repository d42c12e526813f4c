package source

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/cgi"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"furrow/internal/testenv"
)

// serveForge serves the repositories in dir, and their LFS content, to the password "right".
func serveForge(t *testing.T, dir string) (url, trust string) {
	backend := &cgi.Handler{
		Path: filepath.Join(shell(t, dir, "git --exec-path"), "git-http-backend"),
		Env:  []string{"GIT_PROJECT_ROOT=" + dir, "GIT_HTTP_EXPORT_ALL=1"},
	}
	return serveTLS(t, func(w http.ResponseWriter, r *http.Request) {
		repository, call, isLFS := strings.Cut(r.URL.Path, ".git/info/lfs/objects/")
		switch _, password, _ := r.BasicAuth(); {
		case password != "right":
			w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
			w.WriteHeader(http.StatusUnauthorized)
		case !isLFS:
			backend.ServeHTTP(w, r)
		case call != "batch":
			http.ServeFile(w, r, filepath.Join(dir, repository, ".git/lfs/objects", call[:2], call[2:4], call))
		default:
			var batch struct {
				Objects []struct {
					OID  string
					Size int
				}
			}
			_ = json.NewDecoder(r.Body).Decode(&batch)
			var objects []string
			for _, o := range batch.Objects {
				href := "https://" + r.Host + path.Dir(r.URL.Path) + "/" + o.OID
				objects = append(
					objects,
					fmt.Sprintf(`{"oid": %q, "size": %d, "actions": {"download": {"href": %q}}}`, o.OID, o.Size, href),
				)
			}
			w.Header().Set("Content-Type", "application/vnd.git-lfs+json")
			fmt.Fprintf(w, `{"objects": [%s]}`, strings.Join(objects, ","))
		}
	})
}

func TestGitLFS(t *testing.T) {
	testenv.Program(t, "git-lfs")
	dir := t.TempDir()
	shell(t, dir, `git lfs install --skip-repo; git init -q lib; git init -q infra
		(cd lib; git lfs track '*.bin'; echo layer >layer.bin; commit lib)
		cd infra; git remote add origin "$PWD"; GIT_LFS_SKIP_SMUDGE=1 git submodule -q add ../lib lib
		git lfs track '*.bin'; git config -f .lfsconfig lfs.fetchexclude '*'
		mkdir docs; echo video >docs/video.bin; echo lambda >'my lambda.bin'; chmod +x *.bin; commit one`)
	url, trust := serveForge(t, dir)
	req := request(
		t, "git::"+url+"/infra", trust, toolsPath(), "GIT_CONFIG_NOSYSTEM=1",
		"GIT_CONFIG_GLOBAL="+tempFile(t, "[lfs.transfer]\nmaxretries = 1\nmaxretrydelay = 0\n"),
	)
	req.Credentials.Password = "right"

	_, tree := wantContent(t, req, "one")
	wantFile(t, tree, "my lambda.bin", "lambda")
	wantFile(t, tree, "docs/video.bin", "video")
	wantFile(t, tree, "lib/layer.bin", "layer")
	if info, err := os.Stat(filepath.Join(tree, "my lambda.bin")); err != nil || info.Mode()&0o100 == 0 {
		t.Errorf("the file is no longer executable: %v", err)
	}
	wantContent(t, request(t, "git::file://"+dir+"/infra", toolsPath()), "one")

	onlyGit := t.TempDir()
	shell(t, onlyGit, `ln -s "$(command -v git)" git`)
	wantError(t, request(t, "git::file://"+dir+"/lib", "PATH="+onlyGit), "",
		`"layer.bin" is a git LFS pointer, not the file itself, and git-lfs is not`)

	shell(t, dir, `rm "$(grep -rl video infra/.git/lfs/objects)"`)
	req.Cache = Cache{}
	wantError(t, req, "", `"docs/video.bin" is a git LFS pointer`)
	req.Env = append(req.Env, "FURROW_LFS_UNUSED=docs")
	_, tree = wantContent(t, req, "one")
	wantFile(t, tree, "my lambda.bin", "lambda")
}
