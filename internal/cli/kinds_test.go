package cli

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"furrow/internal/core/document"
)

func TestEveryKindCanBeGotAndListed(t *testing.T) {
	const doc = `{"metadata": {"name": "sample"}}`
	routes := http.NewServeMux()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, r.URL.Path, _ = strings.Cut(r.URL.Path, "/organizations/default")
		routes.ServeHTTP(w, r)
	}))
	defer server.Close()
	t.Setenv("FURROW_URL", server.URL)
	t.Setenv("FURROW_TOKEN", "token")
	t.Setenv("FURROW_ORGANIZATION", "")
	for _, row := range document.Types {
		kind := row.Kind
		if views[kind].show == nil || views[kind].list == nil {
			t.Fatalf("views has no whole row for %s", kind)
		}
		for path, body := range map[string]string{"/sample": doc, "": `{"items": [` + doc + `]}`} {
			routes.HandleFunc("/"+kind.Collection()+path, func(w http.ResponseWriter, _ *http.Request) {
				fmt.Fprint(w, body)
			})
		}
		for _, args := range [][]string{{"get", kind.Noun(), "sample"}, {"list", kind.Collection()}} {
			out, status := runFurrow(t, "", args...)
			if status != 0 || !strings.Contains(out, "sample") {
				t.Errorf("furrow %s: exit status %d:\n%s", strings.Join(args, " "), status, out)
			}
		}
	}
}
