package runner

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"furrow/internal/core/backend"
	"furrow/internal/core/engine"
	"furrow/internal/core/run"
	"furrow/internal/core/state"
	"furrow/internal/protocol"
	"furrow/internal/testenv"
	"furrow/internal/worker/sandbox"
)

// httpBackend is the server side of the engines' http backend.
type httpBackend struct {
	backend.Target
	mu               sync.Mutex
	state            []byte
	locked, readOnly bool
}

func newHTTPBackend(t *testing.T) *httpBackend {
	h := &httpBackend{}
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	address := `"` + server.URL + `/` + backend.KeyPlaceholder + `"`
	raw := "terraform {\nbackend \"http\" {\naddress = " + address + "\nlock_address = " + address +
		"\nunlock_address = " + address + "\n}\n}\n"
	h.Target = must(backend.Config{Raw: raw}.Target("key"))
	return h
}

func (h *httpBackend) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case r.Method == "LOCK" && h.locked, r.Method == http.MethodPost && h.readOnly:
		http.Error(w, `{"ID":"theirs"}`, http.StatusConflict)
	case r.Method == http.MethodPost:
		h.state, _ = io.ReadAll(r.Body)
	case r.Method == http.MethodGet:
		_, _ = w.Write(h.state)
	}
}

func (h *httpBackend) with(f func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	f()
}

func TestOwnBackend(t *testing.T) {
	eachEngine(t, func(t *testing.T, binary engine.Binary) {
		h := newHTTPBackend(t)
		b := newBench(t, binary, `output "w" { value = terraform.workspace }`)
		b.job.Inputs.Backend = h.Target
		o := b.converge()
		if b.state != nil || string(o.State.Outputs["w"].Value) != `"default"` {
			t.Fatalf("hosted state: %q; result: %+v", b.state, o.State)
		}
		b.job.Lineage = o.State.Lineage

		b.files["main.tf"] = chain("exit 1")
		b.do(protocol.JobPlan, run.Succeeded)
		if o := b.do(protocol.JobApply, run.Failed); o.State.Managed() != 2 {
			t.Errorf("after a failed apply, state = %+v", o.State)
		}

		b.files["main.tf"] = chain("true")
		h.with(func() { h.locked = true })
		b.job.Mode = run.Speculative
		b.do(protocol.JobPlan, run.Succeeded)
		h.with(func() { h.locked, h.readOnly = false, true })
		b.job.Mode = run.Writing
		b.do(protocol.JobPlan, run.Succeeded)
		if errored := must(
			parseState(b.do(protocol.JobApply, run.Lost).artifact(protocol.ErroredState)),
		); errored.Managed() != 2 {
			t.Errorf("errored state = %+v", errored.Summary)
		}

		b.job.Lineage = "another"
		b.refused(protocol.JobPlan, "another one", "furrow state migrate billing --accept")
		h.with(func() { h.state = nil })
		b.refused(protocol.JobPlan, "vanished")
	})
}

func TestMigration(t *testing.T) {
	eachEngine(t, func(t *testing.T, binary engine.Binary) {
		b := newBench(t, binary, `
			resource "random_id" "a" { byte_length = 4 }
			output "n" { value = 9007199254740993 }`)
		b.converge()
		first, second := newHTTPBackend(t), newHTTPBackend(t)
		route := func(from, to backend.Target) { b.job.MigrateFrom, b.job.Inputs.Backend = from, to }

		route(backend.Target{}, first.Target)
		b.contains(b.do(protocol.JobMigrate, run.Succeeded).log, "untouched")
		o := b.do(protocol.JobMigrate, run.Succeeded)
		b.contains(o.log, "already")
		hosted := b.state
		if want := must(parseState(hosted)).Lineage; o.State.Lineage != want {
			t.Errorf("the copy has the lineage %s, want %s", o.State.Lineage, want)
		}
		b.state = nil

		route(first.Target, second.Target)
		b.job.Lineage = "another"
		b.refused(protocol.JobMigrate, "another one")
		b.job.Lineage = o.State.Lineage
		first.with(func() { first.locked = true })
		b.contains(b.do(protocol.JobMigrate, run.Failed).Message, "lock")
		first.with(func() { first.locked = false })
		occupy := func(serial int64, lineage string) {
			different := []byte(strings.ReplaceAll(string(hosted), "740993", "740992"))
			second.with(func() { second.state = must(state.Renumber(different, serial, lineage)) })
		}
		occupy(o.State.Serial-1, "another")
		b.refused(protocol.JobMigrate, "other state", "--accept")
		occupy(o.State.Serial, o.State.Lineage)
		b.refused(protocol.JobMigrate, "other state")
		occupy(o.State.Serial-1, o.State.Lineage)
		b.contains(b.do(protocol.JobMigrate, run.Succeeded).log, "older copy")
		second.with(func() { b.contains(string(second.state), "740993") })

		route(first.Target, backend.Target{})
		b.do(protocol.JobMigrate, run.Succeeded)
		b.job.Lineage = ""
		if b.do(protocol.JobPlan, run.Succeeded).Plan.HasChanges {
			t.Errorf("the state came back changed:\n%s", b.state)
		}
	})
}

// The gcs backend makes a blank state where it finds none, with a lineage of its own choice.
func TestMigrationToGCS(t *testing.T) {
	eachEngine(t, func(t *testing.T, binary engine.Binary) {
		gcs := testenv.FakeGCS(t)
		gcs.CreateBucket(t, "states")
		b := newBench(t, binary, `resource "terraform_data" "a" {}`)
		b.converge()
		b.settings.Environ = append(b.settings.Environ, gcs.Env()...)
		b.job.Inputs.Backend = must(backend.Config{GCS: &backend.GCS{Bucket: "states"}}.Target("key"))
		b.job.Lineage = must(parseState(b.state)).Lineage
		b.do(protocol.JobMigrate, run.Succeeded)
		if b.do(protocol.JobPlan, run.Succeeded).Plan.HasChanges {
			t.Error("the state did not arrive")
		}
		gcs.Delete(t, "states", "key/default.tfstate")
		b.refused(protocol.JobPlan, "vanished")
	})
}

func TestVerifyBackend(t *testing.T) {
	want := backend.Target{Type: "local", HCL: "terraform {\nbackend \"local\" { path = \"ours\" }\n}"}
	for recorded, ok := range map[string]bool{
		`{"backend":{"type":"local","config":{"path":"ours"}}}`:   true,
		`{"backend":{"type":"local","config":{"path":"theirs"}}}`: false,
		`{"backend":{"type":"local","config":{"path":null}}}`:     false,
		`{"backend":{"type":"s3"}}`:                               false,
		``:                                                        false,
	} {
		b := bench{T: t}
		dir := t.TempDir()
		b.check(os.Mkdir(filepath.Join(dir, ".terraform"), 0o700))
		b.check(os.WriteFile(filepath.Join(dir, ".terraform", localStateFile), []byte(recorded), 0o600))
		if err := verifyBackend(sandbox.Dir(dir), dir, want); (err == nil) != ok {
			t.Errorf("%s: %v", recorded, err)
		}
	}
}
