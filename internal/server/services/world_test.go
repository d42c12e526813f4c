package services_test

import (
	"bytes"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"furrow/internal/archive"
	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/authz"
	"furrow/internal/server/lifecycle"
	"furrow/internal/server/notifier"
	"furrow/internal/server/services"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
	"furrow/internal/testenv"
)

const (
	org       = protocol.DefaultOrganization
	leaseTime = 30 * time.Second
)

var (
	admin  = access.Caller{Kind: access.KindUser, ID: "user-ada", Name: "ada", SiteAdmin: true}
	worker = access.Caller{Kind: access.KindWorker, ID: "worker", Name: "worker"}
	epoch  = time.Date(2026, 1, 14, 10, 0, 0, 0, time.UTC)
)

func TestMain(m *testing.M) {
	defer testenv.StopPostgres()
	m.Run()
}

// world is a server whose clock moves, and whose loops turn, only when a test says so.
type world struct {
	*services.All
	t       *testing.T
	address string
	store   *store.Store
	// elapsed is the clock, which all servers of one database share.
	elapsed *atomic.Int64
}

// eachWorld runs test on each kind of database, with no request ever held.
func eachWorld(t *testing.T, test func(t *testing.T, w *world)) {
	t.Parallel()
	onDatabase := func(t *testing.T, address string) {
		test(t, (&world{t: t, address: address, elapsed: &atomic.Int64{}}).another())
	}
	// The race detector makes SQLite slow, and its one writer lets little happen at once.
	if !testing.Short() {
		t.Run("sqlite", func(t *testing.T) { onDatabase(t, migratedSQLite(t)) })
	}
	t.Run("postgres", func(t *testing.T) { onDatabase(t, migratedPostgres(t)) })
}

// another opens one more server on the same database.
func (w *world) another() *world {
	w.t.Helper()
	other := w.open()
	other.StopWaiting()
	return other
}

// open is another, for a server that holds requests as a real one does.
func (w *world) open() *world {
	w.t.Helper()
	st := openStore(w.t, w.address)
	w.t.Cleanup(func() { st.Close() })
	other := &world{t: w.t, address: w.address, store: st, elapsed: w.elapsed}
	other.All = services.New(st, usecase.Config{
		LeaseTime:        leaseTime,
		PollInterval:     time.Minute,
		FullPlanInterval: time.Hour,
		MaxUpload:        1 << 20,
		Notifier:         notifier.New(true),
		Log:              slog.New(slog.NewTextHandler(failOnLog{w.t}, &slog.HandlerOptions{Level: slog.LevelError})),
		Now:              func() time.Time { return epoch.Add(time.Duration(w.elapsed.Load())) },
	})
	other.Lifecycle.AfterRunsSaved = other.requireSaved
	_, err := other.Tokens.Bootstrap(w.t.Context(), "")
	must(w.t, err)
	return other
}

// restart closes the server, and returns its successor.
func (w *world) restart() *world {
	w.t.Helper()
	must(w.t, w.store.Close())
	return w.another()
}

// failOnLog fails the test with each line that is logged.
type failOnLog struct{ t *testing.T }

func (f failOnLog) Write(line []byte) (int, error) {
	f.t.Errorf("the server logged: %s", line)
	return len(line), nil
}

// pass moves the clock, and reconciles all that is then due.
func (w *world) pass(d time.Duration) {
	w.t.Helper()
	w.elapsed.Add(int64(d))
	for range 100 {
		wait, err := w.Lifecycle.ReconcileDue(w.t.Context())
		must(w.t, err)
		if wait > 0 {
			return
		}
	}
	w.t.Fatal("some workspace stays due for ever")
}

func (w *world) passUntil(at time.Time) {
	w.t.Helper()
	w.pass(at.Sub(w.Now()))
}

// silence lets time pass without a word from any worker.
func (w *world) silence(d time.Duration) {
	w.t.Helper()
	w.pass(d)
	must(w.t, w.Dispatch.ExpireLeases(w.t.Context(), func() bool { return true }))
}

// callTasks sends the requests of the run tasks that are due, and waits for their answers.
func (w *world) callTasks() error {
	var calls sync.WaitGroup
	defer calls.Wait()
	return w.Policies.StartCalls(w.t.Context(), &calls)
}

// reclaimSlots ends deserted runs and preempts plans, as a server does that has listened since the given time.
func (w *world) reclaimSlots(listeningSince time.Time) {
	w.t.Helper()
	must(w.t, w.Dispatch.EndDeserted(w.t.Context(), listeningSince))
	must(w.t, w.Dispatch.PreemptPlans(w.t.Context()))
}

func header(kind protocol.Kind, name string) protocol.Header {
	return protocol.Header{APIVersion: protocol.APIVersion, Kind: kind, Metadata: protocol.Metadata{Name: name}}
}

func document(name string, spec workspace.Spec) protocol.Workspace {
	return protocol.Workspace{Header: header(protocol.KindWorkspace, name), Spec: spec}
}

func ref(name string) authz.Ref { return authz.Ref{Org: org, Name: name} }

// module is a spec whose code differs with the text.
func module(text string) workspace.Spec { return workspace.Spec{Module: "# " + text} }

func synced(period workspace.Duration, profiles ...string) workspace.Spec {
	return workspace.Spec{Module: "#", Profiles: profiles, Sync: &workspace.Sync{Enabled: new(true), Period: period}}
}

func (w *world) tryApply(docs protocol.Documents) error {
	_, err := w.Documents.Apply(w.t.Context(), admin, org, protocol.ApplyRequest{Documents: docs})
	return err
}

func (w *world) tryDeclare(name string, spec workspace.Spec) error {
	return w.tryApply(protocol.Documents{Workspaces: []protocol.Workspace{document(name, spec)}})
}

func (w *world) declare(name string, spec workspace.Spec) {
	w.t.Helper()
	must(w.t, w.tryDeclare(name, spec))
}

// converge declares a workspace, and does its plan and its apply.
func (w *world) converge(name string, spec workspace.Spec) {
	w.t.Helper()
	w.declare(name, spec)
	w.take(protocol.JobPlan, name).finish(planned(created))
	w.take(protocol.JobApply, name).apply()
}

func (w *world) status(name string) *protocol.WorkspaceStatus {
	w.t.Helper()
	ws, err := w.Views.Workspaces().Get(w.t.Context(), admin, org, name)
	must(w.t, err)
	return ws.Status
}

func (w *world) wantPhase(name string, want workspace.Phase) *protocol.WorkspaceStatus {
	w.t.Helper()
	status := w.status(name)
	if status.Phase != want {
		w.t.Fatalf("workspace %s is %s, want %s: %s", name, status.Phase, want, status.Message)
	}
	return status
}

func (w *world) run(id string) protocol.Run {
	w.t.Helper()
	r, err := w.Runs.DescribeRun(w.t.Context(), admin, id)
	must(w.t, err)
	return r
}

// upload starts a run of an uploaded configuration, as the stock CLI does.
func (w *world) upload(name string, req lifecycle.RunRequest) string {
	w.t.Helper()
	ctx := w.t.Context()
	cv, err := w.Runs.CreateConfigVersion(ctx, admin, ref(name), run.ConfigVersion{Speculative: req.PlanOnly})
	must(w.t, err)
	var packed bytes.Buffer
	must(w.t, archive.PackFiles(&packed, map[string][]byte{"main.tf": []byte("#")}))
	must(w.t, w.Runs.UploadConfig(ctx, admin, cv.ID, bytes.NewReader(packed.Bytes())))
	req.ConfigVersionID = cv.ID
	r, err := w.Runs.CreateRun(ctx, admin, ref(name), req)
	must(w.t, err)
	return r.ID
}

var must = testenv.Must

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s is %v, want %v", what, got, want)
	}
}

func refused(t *testing.T, what string, err error, code fault.Code) {
	t.Helper()
	if !fault.Is(err, code) {
		t.Fatalf("%s gave %v, want a refusal as %s", what, err, code)
	}
}

// together runs the steps at once, and requires that each succeeds.
func together(t *testing.T, steps ...func() error) {
	t.Helper()
	errs := make([]error, len(steps))
	var running sync.WaitGroup
	for i, step := range steps {
		running.Go(func() { errs[i] = step() })
	}
	running.Wait()
	must(t, errors.Join(errs...))
}
