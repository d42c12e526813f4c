package e2e

import (
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"furrow/internal/core/workspace"
)

// guardedState is the store of an http backend. One password reads it, and only another locks or writes it.
type guardedState struct {
	writer string

	mu               sync.Mutex
	state            []byte
	writes, refusals int
}

func (g *guardedState) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	g.mu.Lock()
	defer g.mu.Unlock()
	_, password, _ := r.BasicAuth()
	switch {
	case r.Method == http.MethodGet:
		_, _ = w.Write(g.state)
	case password != g.writer:
		g.refusals++
		w.WriteHeader(http.StatusForbidden)
	case r.Method == http.MethodPost:
		g.state, _ = io.ReadAll(r.Body)
		g.writes++
	}
}

func TestAPlanOnlyReadsAndItsApplyWrites(t *testing.T) {
	eachEngine(t, func(t *testing.T, engine string) {
		const password = "only-for-applies"
		backend := &guardedState{writer: password}
		site := httptest.NewServer(backend)
		t.Cleanup(site.Close)
		s := newServer(t)
		module := `terraform {
  backend "http" {
    address        = "` + site.URL + `"
    lock_address   = "` + site.URL + `"
    unlock_address = "` + site.URL + `"
  }
}
resource "terraform_data" "a" {
  provisioner "local-exec" { command = "echo signed in with $TF_HTTP_PASSWORD; printf $TF_HTTP_PASSWORD > seen" }
}
output "o" { value = file(terraform_data.a.id == "" ? "" : "seen") }
`
		s.apply(doc("Secret", "writer", "{data: {password: "+password+"}}")+
			doc("Profile", "cloud", "{env: {TF_HTTP_USERNAME: u, TF_HTTP_PASSWORD: reads}, "+
				"applyEnvFrom: {TF_HTTP_PASSWORD: {secret: writer, key: password}}}")+
			doc("Workspace", "app", "{profiles: [cloud], engine: {binary: "+engine+"}, module: "+quote(module)+"}"),
			"--wait").exits(0)
		s.ok("furrow", "logs", "app").says("to applies only: TF_HTTP_PASSWORD", "signed in with").hides(password)
		equal(t, "the output that holds the password", string(s.status("app").Outputs["o"]), quote(workspace.Masked))

		s.ok("furrow", "delete", "workspace", "app", "--wait").hides(password)
		backend.mu.Lock()
		defer backend.mu.Unlock()
		equal(t, "the requests that were refused", backend.refusals, 0)
		equal(t, "whether both the apply and the destroy wrote the state", backend.writes >= 2, true)
	})
}
