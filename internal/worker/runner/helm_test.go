package runner

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"furrow/internal/archive"
	"furrow/internal/core/engine"
)

const chartIndex = `apiVersion: v1
entries:
  hello:
    - {apiVersion: v2, name: hello, version: 0.1.0, urls: [hello.tgz]}
`

// Helm downloads into a cache in the home. It finds a repository by name, and its password, in the worker's settings.
func TestHelmFetchesAChartFromTheWorkersRepository(t *testing.T) {
	t.Parallel()
	repository := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "chart-password" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		_ = archive.PackFiles(w, map[string][]byte{
			"hello/Chart.yaml":        []byte("{apiVersion: v2, name: hello, version: 0.1.0}"),
			"hello/templates/cm.yaml": []byte("{apiVersion: v1, kind: ConfigMap, metadata: {name: from-the-chart}}"),
		})
	}))
	defer repository.Close()
	b := newBench(t, engine.Tofu, `
		data "helm_template" "h" {
		  name  = "hello"
		  chart = "ours/hello"
		}
		output "manifest" { value = data.helm_template.h.manifest }`)
	home := b.confine("")
	for name, content := range map[string]string{
		".config/helm/repositories.yaml": "repositories: [{name: ours, url: '" + repository.URL +
			"', username: u, password: chart-password}]",
		".cache/helm/repository/ours-index.yaml": chartIndex,
	} {
		b.check(os.MkdirAll(filepath.Dir(filepath.Join(home, name)), 0o700))
		b.check(os.WriteFile(filepath.Join(home, name), []byte(content), 0o600))
	}
	b.converge()
	b.contains(b.output("manifest"), "from-the-chart")
	if cached := must(os.ReadDir(filepath.Join(home, ".cache", "helm", "repository"))); len(cached) != 1 {
		t.Errorf("the worker's cache holds %v", cached)
	}
}
