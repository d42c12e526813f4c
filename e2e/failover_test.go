package e2e

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"testing"
	"time"

	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/sleep"
	"furrow/internal/testenv"
)

// scribe keeps creating projects, and remembers those that the server has acknowledged.
type scribe struct {
	mu    sync.Mutex
	names []string
	// lastSent is when the last of them was asked for.
	lastSent time.Time
}

func (w *scribe) write(ctx context.Context, client *protocol.Client) {
	for n := 0; sleep.For(ctx, 200*time.Millisecond); n++ {
		name, sent := fmt.Sprintf("project-%d", n), time.Now()
		_, err := client.CreateProject(ctx, protocol.ProjectChange{Name: &name})
		if err == nil {
			w.mu.Lock()
			w.names = append(w.names, name)
			w.lastSent = sent
			w.mu.Unlock()
		}
	}
}

func (w *scribe) wroteSince(moment time.Time) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.lastSent.After(moment)
}

// With -v, this prints how long writes took to resume.
func TestAnApplyOutlivesFailovers(t *testing.T) {
	t.Parallel()
	primary := testenv.NewPrimary(t)
	board, gate := testenv.NewSwitchboard(t, primary.Addr), newTurnstile(t)
	s := newServer(t, "FURROW_DATABASE="+testenv.NodeURL(board.Addr))
	readiness := func() int { return s.rawRequest("", http.MethodGet, "/readyz", "").status }
	s.apply(doc("Workspace", "app", "{module: "+quote(gate.config())+"}")).exits(0)
	gate.awaitArrival()
	var writer scribe
	var writing sync.WaitGroup
	ctx, stop := context.WithCancel(t.Context())
	defer writing.Wait()
	defer stop()
	writing.Go(func() { writer.write(ctx, s.client) })

	for _, failure := range []struct {
		name  string
		cause func()
	}{
		{"killed", func() { primary.Kill() }},
		{"demoted", func() { primary.Demote() }},
		// The apply ends meanwhile, so its state has to wait for the database.
		{"silent", func() { board.Silence(); gate.open() }},
	} {
		standby := primary.NewStandby()
		before := time.Now()
		eventually(t, "a write", func() bool { return writer.wroteSince(before) })
		failed := time.Now()
		failure.cause()
		equal(t, "/readyz with the primary "+failure.name, readiness(), http.StatusServiceUnavailable)
		// The name moves before the promotion is over.
		board.LeadTo(standby.Addr)
		if failure.name != "silent" {
			equal(t, "/readyz on a standby", readiness(), http.StatusServiceUnavailable)
		}
		standby.Promote()
		promoted := time.Now()
		eventually(t, "a write to the new primary", func() bool { return writer.wroteSince(promoted) })
		t.Logf("primary %s: writes resumed %s after the failure, and %s after the promotion",
			failure.name, time.Since(failed), time.Since(promoted))
		eventually(t, "readiness", func() bool { return readiness() == http.StatusOK })
		primary.Kill()
		primary = standby
	}
	stop()
	writing.Wait()

	equal(t, "the run", s.awaitPhase("app", workspace.Ready).Run.Status, run.Applied)
	equal(t, "the number of runs", len(s.runs("app")), 1)
	equal(t, "the number of applies", len(gate.arrivals()), 1)
	s.ok("furrow", "state", "pull", "app").says(`"name":"a"`, `"name":"b"`, `"name":"c"`)
	projects, err := s.client.Projects(t.Context())
	must(t, err)
	kept := map[string]bool{}
	for _, project := range projects {
		kept[project.Name] = true
	}
	for _, name := range writer.names {
		equal(t, "whether "+name+" is kept", kept[name], true)
	}
}

func TestTheStockCLIDoesNotRepeatARunWhoseCommitWentUnanswered(t *testing.T) {
	t.Parallel()
	board := testenv.NewSwitchboard(t, testenv.NewPrimary(t).Addr)
	s := newServer(t, "FURROW_DATABASE="+testenv.NodeURL(board.Addr))
	c := s.cloudDir("tofu", "app", `resource "terraform_data" "a" {}`)
	board.LoseCommitOf("INSERT INTO runs")
	c.try("apply", "-auto-approve").exits(1).says("may or may not have been made")
	equal(t, "the number of runs", len(s.runs("app")), 1)
}
