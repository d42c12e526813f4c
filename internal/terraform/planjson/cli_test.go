package planjson_test

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"furrow/internal/testenv"
)

// module is a directory in which a real engine runs.
type module struct {
	t           *testing.T
	engine, dir string
	env         []string
}

func newModule(t *testing.T, engine, config string) *module {
	m := &module{t, engine, t.TempDir(), testenv.Environ(t)}
	m.write("main.tf", config)
	return m
}

func (m *module) write(name, text string) {
	m.t.Helper()
	if err := os.WriteFile(filepath.Join(m.dir, name), []byte(text), 0o600); err != nil {
		m.t.Fatal(err)
	}
}

// program finds the engine, which is named as BINARY or BINARY@VERSION.
func (m *module) program() string {
	if binary, version, ok := strings.Cut(m.engine, "@"); ok {
		return testenv.Engine(m.t, binary, version)
	}
	return testenv.Program(m.t, m.engine)
}

func (m *module) run(args ...string) []byte {
	m.t.Helper()
	var stderr bytes.Buffer
	cmd := exec.Command(m.program(), args...)
	cmd.Dir, cmd.Env, cmd.Stderr = m.dir, m.env, &stderr
	out, err := cmd.Output()
	if err != nil {
		m.t.Fatalf("%s %s: %v\n%s%s", m.engine, args, err, out, &stderr)
	}
	return out
}

// plan saves a plan, and returns it as JSON and as the engine draws it.
func (m *module) plan(flags ...string) (showJSON []byte, drawn string) {
	m.t.Helper()
	m.run(append([]string{"plan", "-out=saved"}, flags...)...)
	return m.run("show", "-json", "saved"), strings.TrimSpace(string(m.run("show", "-no-color", "saved")))
}

// viewer has a stock CLI draw redacted plans, which it fetches from a stub of the API.
type viewer struct {
	*module
	current atomic.Pointer[remotePlan]
}

type remotePlan struct {
	document []byte
	// mode is an attribute of the run that is true, such as refresh-only.
	mode string
}

func newViewer(t *testing.T, engine string) *viewer {
	v := &viewer{module: newModule(t, engine, `terraform {
  cloud {
    hostname     = "stub.localhost"
    organization = "o"
    token        = "dummy"
    workspaces { name = "w" }
  }
}`)}
	server := httptest.NewServer(v)
	t.Cleanup(server.Close)
	v.write("stub.tfrc", fmt.Sprintf(`host "stub.localhost" { services = { "tfe.v2" = "%s/api/v2/" } }`, server.URL))
	v.write("saved", `{"remote_plan_format":1,"run_id":"run-1","hostname":"stub.localhost"}`)
	v.env = append(v.env, "TF_CLI_CONFIG_FILE="+filepath.Join(v.dir, "stub.tfrc"))
	v.run("init")
	return v
}

func (v *viewer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	const workspace = `{"type":"workspaces","id":"ws-1",
		"attributes":{"name":"w","terraform-version":"latest","permissions":{}},
		"relationships":{"organization":{"data":{"type":"organizations","id":"o"}}}}`
	w.Header().Set("Content-Type", "application/vnd.api+json")
	switch strings.TrimPrefix(r.URL.Path, "/api/v2/") {
	case "ping":
		w.Header().Set("TFP-API-Version", "2.6")
	case "organizations/o/entitlement-set":
		fmt.Fprint(w, `{"data":{"type":"entitlement-sets","id":"o","attributes":{"operations":true}}}`)
	case "organizations/o/workspaces/w":
		fmt.Fprintf(w, `{"data":%s}`, workspace)
	case "runs/run-1":
		fmt.Fprintf(w, `{"data":{"type":"runs","id":"run-1","attributes":{"status":"planned_and_saved","actions":{},%q:true},
			"relationships":{"plan":{"data":{"type":"plans","id":"plan-1"}},
				"workspace":{"data":{"type":"workspaces","id":"ws-1"}}}},
			"included":[%s,{"type":"plans","id":"plan-1","attributes":{"status":"finished","has-changes":true}}]}`,
			v.current.Load().mode, workspace)
	case "plans/plan-1/json-output-redacted":
		_, _ = w.Write(v.current.Load().document)
	default:
		http.NotFound(w, r)
	}
}

// draw returns the diff, without the link to the run above it and the advice below.
func (v *viewer) draw(document []byte, mode string) string {
	v.t.Helper()
	v.current.Store(&remotePlan{document, mode})
	_, drawn, _ := strings.Cut(string(v.run("show", "-no-color", "saved")), "/runs/run-1\n")
	drawn, _, _ = strings.Cut(drawn, "\nRun status:")
	return strings.TrimSpace(drawn)
}
