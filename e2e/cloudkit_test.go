package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/go-tfe"

	"furrow/internal/core/run"
	"furrow/internal/protocol"
)

// stockCLI is a user of tofu or terraform, in a directory with a cloud block.
type stockCLI struct {
	shell
	server       *server
	engine, name string
}

// cloudDir returns an initialised directory whose main.tf is config, connected to the named workspace.
func (s *server) cloudDir(engine, name, config string) stockCLI {
	s.t.Helper()
	c := stockCLI{s.in(name).write(files{"cloud.tf": cloud(name), "main.tf": config}), s, engine, name}
	c.do("init")
	return c
}

// do runs a command that must succeed.
func (c stockCLI) do(args ...string) *process {
	c.t.Helper()
	return c.ok(c.engine, args...)
}

// try runs a command to its end.
func (c stockCLI) try(args ...string) *process {
	c.t.Helper()
	return c.run(c.engine, args...)
}

func (c stockCLI) begin(args ...string) *process {
	c.t.Helper()
	return c.start(c.engine, args...)
}

func (c stockCLI) applyNow(flags ...string) *process {
	c.t.Helper()
	return c.do(append([]string{"apply", "-auto-approve"}, flags...)...)
}

func (c stockCLI) configure(config string) { c.write(files{"main.tf": config}) }

// holds requires exactly these addresses in the state.
func (c stockCLI) holds(addresses ...string) {
	c.t.Helper()
	equal(c.t, "the state", flat(c.do("state", "list").stdout.String()), strings.Join(addresses, " "))
}

func (c stockCLI) outputIs(name, want string) {
	c.t.Helper()
	equal(c.t, "output "+name, c.do("output", "-raw", name).stdout.String(), want)
}

// awaitRun waits until the workspace's newest run has the status, and fails at once if it ends otherwise.
func (c stockCLI) awaitRun(want run.Status) {
	c.t.Helper()
	var newest protocol.Run
	poll(func() bool {
		if runs := c.server.runs(c.name); len(runs) > 0 {
			newest = runs[0]
		}
		return newest.Status == want || newest.Done
	})
	if newest.Status != want {
		c.t.Fatalf("the newest run is %s (%s), want %s", newest.Status, newest.Message, want)
	}
}

// hcp returns HCP Terraform's own client, for this server.
func (s *server) hcp() *tfe.Client {
	s.t.Helper()
	client, err := tfe.NewClient(&tfe.Config{Address: s.client.URL, Token: s.client.Token, HTTPClient: s.client.HTTP})
	must(s.t, err)
	return client
}

func (s *server) hcpWorkspace(name string) *tfe.Workspace {
	s.t.Helper()
	ws, err := s.hcp().Workspaces.Read(s.t.Context(), protocol.DefaultOrganization, name)
	must(s.t, err)
	return ws
}

// httpAnswer is the answer to a raw request.
type httpAnswer struct {
	status int
	body   string
}

// rawRequest sends a request to a path on the server, with the token unless that is empty.
func (s *server) rawRequest(token, method, path, body string) httpAnswer {
	s.t.Helper()
	req, err := http.NewRequestWithContext(
		s.t.Context(), method, s.client.URL+strings.TrimPrefix(path, s.client.URL), strings.NewReader(body),
	)
	must(s.t, err)
	req.Header.Set("Content-Type", "application/json")
	if token != "" {
		req.Header.Set("Authorization", "Bearer "+token)
	}
	resp, err := s.client.HTTP.Do(req)
	must(s.t, err)
	defer resp.Body.Close()
	answer, err := io.ReadAll(resp.Body)
	must(s.t, err)
	return httpAnswer{resp.StatusCode, string(answer)}
}

// is requires the status, and each text in the body.
func (a httpAnswer) is(t *testing.T, what string, status int, texts ...string) {
	t.Helper()
	if a.status != status {
		t.Errorf("%s: status %d, want %d: %.300s", what, a.status, status, a.body)
	}
	for _, text := range texts {
		if !strings.Contains(a.body, text) {
			t.Errorf("%s: the answer lacks %q: %.300s", what, text, a.body)
		}
	}
}

// refusedWith requires an error that holds each text.
func refusedWith(t *testing.T, what string, err error, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if err == nil || !strings.Contains(err.Error(), text) {
			t.Errorf("%s: the error is %v, want one with %q", what, err, text)
		}
	}
}

// turnstile stops an apply at one resource until the test lets it pass.
type turnstile struct {
	t   *testing.T
	dir string
}

func newTurnstile(t *testing.T) turnstile { return turnstile{t, t.TempDir()} }

// config makes terraform_data.a, then b, which waits, then c. The wait also ends with the test.
func (g turnstile) config() string {
	return fmt.Sprintf(`
resource "terraform_data" "a" {}
resource "terraform_data" "b" {
  depends_on = [terraform_data.a]
  provisioner "local-exec" {
    command = "cd %s; echo $PPID >> arrivals; echo now-$((6*7))-waiting; `+
		`while [ -e arrivals ] && [ ! -e open ]; do sleep 0.1; done"
  }
}
resource "terraform_data" "c" { depends_on = [terraform_data.b] }
`, g.dir)
}

// turnstileWaiting is what the waiting resource prints. Its command does not hold this text.
const turnstileWaiting = "now-42-waiting"

// arrivals returns the process ID of each engine that has come to the turnstile.
func (g turnstile) arrivals() []string {
	content, _ := os.ReadFile(filepath.Join(g.dir, "arrivals"))
	return strings.Fields(string(content))
}

func (g turnstile) awaitArrival() {
	g.t.Helper()
	eventually(g.t, "the apply's arrival", func() bool { return len(g.arrivals()) > 0 })
}

func (g turnstile) open() {
	g.t.Helper()
	must(g.t, os.WriteFile(filepath.Join(g.dir, "open"), nil, 0o644))
}
