package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
)

// server is a furrow server. Its shell is a user's, who has sourced its env file.
type server struct {
	shell
	// host starts the server; its directory is the data directory.
	host    shell
	args    []string
	process *process
	client  *protocol.Client
}

// newServer starts a server on SQLite. Each setting is a flag as --name=value, or a variable as
// KEY=VALUE, which the user's shell gets too.
func newServer(t *testing.T, settings ...string) *server {
	t.Helper()
	return newServerOn(t, nil, settings...)
}

// newServerOn is newServer for a data directory that holds files already.
func newServerOn(t *testing.T, data files, settings ...string) *server {
	t.Helper()
	s := &server{host: newShell(t, "FURROW_WORK_ROOT="+filepath.Join(t.TempDir(), "work"), "FURROW_GRACE=0s")}
	s.host.write(data)
	s.args = []string{"server", "--data", s.host.dir, "--listen", "127.0.0.1:0"}
	for _, setting := range settings {
		if strings.HasPrefix(setting, "--") {
			s.args = append(s.args, setting)
		} else {
			s.host = s.host.with(setting)
		}
	}
	s.shell = shell{t: t, dir: t.TempDir(), env: s.host.env}
	t.Cleanup(func() {
		if t.Failed() && s.process != nil {
			t.Logf("the server's log:\n%s", &s.process.all)
		}
	})
	s.boot()
	s.env = strings.Split(
		strings.TrimSuffix(s.ok("sh", "-c", `. "$0" && env -0`, s.host.path("env")).stdout.String(), "\x00"), "\x00",
	)
	s.client = &protocol.Client{
		URL:   s.getenv("FURROW_URL"),
		Token: s.getenv("FURROW_TOKEN"),
		HTTP:  &http.Client{Transport: &http.Transport{DisableKeepAlives: true}},
	}
	// A restart must come back at the same address.
	if _, address, _ := strings.Cut(s.client.URL, "://"); !strings.Contains(strings.Join(settings, " "), "--listen") {
		s.args[4] = address
	}
	return s
}

// boot starts the server, or starts it again once its process has been stopped.
func (s *server) boot() {
	s.t.Helper()
	started := s.host.start("furrow", s.args...)
	s.process = started
	// Stopping it in good order ends its runners too.
	s.t.Cleanup(func() { started.stop(syscall.SIGTERM) })
	started.awaitOutput("Furrow is serving")
}

func (sh shell) getenv(name string) (value string) {
	for _, entry := range sh.env {
		if v, ok := strings.CutPrefix(entry, name+"="); ok {
			value = v
		}
	}
	return value
}

// apply runs `furrow apply` on documents, which it writes to docs.yaml in the user's directory.
func (s *server) apply(documents string, flags ...string) *process {
	s.t.Helper()
	return s.write(files{"docs.yaml": documents}).run("furrow", append([]string{"apply", "-f", "docs.yaml"}, flags...)...)
}

// doc returns a native document. The spec is YAML, indented by two spaces or in flow style.
func doc(kind, name, spec string) string {
	return fmt.Sprintf("---\napiVersion: furrow/v1\nkind: %s\nmetadata: {name: %s}\nspec: %s\n", kind, name, spec)
}

// quote returns text as a string that both YAML and JSON read.
func quote(text string) string {
	quoted, _ := json.Marshal(text) // A string always encodes.
	return string(quoted)
}

// status reads a workspace's status, or returns nil if it cannot be read.
func (s *server) status(name string) *protocol.WorkspaceStatus {
	ws, _ := protocol.Get[protocol.Workspace](context.Background(), s.client, protocol.KindWorkspace, name)
	return ws.Status
}

// await waits until a workspace's status is as wanted.
func (s *server) await(
	name, what string, want func(*protocol.WorkspaceStatus) bool,
) (status *protocol.WorkspaceStatus) {
	s.t.Helper()
	if !poll(func() bool { status = s.status(name); return status != nil && want(status) }) {
		shown, _ := json.MarshalIndent(status, "", "  ")
		s.t.Fatalf("workspace %s is not %s after %s:\n%s", name, what, patience, shown)
	}
	return status
}

// awaitPhase waits until a workspace has settled in a phase.
func (s *server) awaitPhase(name string, phase workspace.Phase) *protocol.WorkspaceStatus {
	s.t.Helper()
	return s.await(name, string(phase), func(st *protocol.WorkspaceStatus) bool { return st.Phase == phase && !st.Busy })
}

// runs lists a workspace's runs, newest first. Checks are left out.
func (s *server) runs(name string) []protocol.Run {
	s.t.Helper()
	runs, err := s.client.Runs(s.t.Context(), name, 0)
	must(s.t, err)
	return runs
}

// cloud returns the block that connects a configuration to a workspace.
func cloud(name string) string {
	return "terraform {\n  cloud {\n    workspaces { name = \"" + name + "\" }\n  }\n}\n"
}
