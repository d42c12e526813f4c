package e2e

import (
	"io"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"

	"furrow/internal/core/workspace"
	"furrow/internal/testenv"
)

// A team outgrows SQLite: it rotates its key, backs up while serving, and restores into PostgreSQL.
func TestBackupAndRestoreMoveAServerToPostgreSQL(t *testing.T) {
	t.Parallel()
	s, world := newLedgerServer(t)
	s.settle(world.doc("app", "vars: {v: one}", "approval: auto")).exits(0)
	world.records("+app=one")
	firstKey := s.write(files{"first.key": s.host.read("key")}).path("first.key")

	s.ok("furrow", "key", "rotate", "--data", s.host.dir).says("values with key", "earlier backups")
	s.ok("furrow", "sync", "app")
	s.hasRun(1, "app")
	s.ok("furrow", "backup", "all.furrow").says("Restoring it needs key")
	if info, err := os.Stat(s.path("all.furrow")); err != nil || info.Mode() != 0o600 {
		t.Fatalf("the backup is not private: %v", err)
	}
	s.process.stop(syscall.SIGTERM)
	s.run("furrow", "backup", "all.furrow").exits(1)
	s.ok("sh", "-c", `furrow backup - --data "$0" | furrow restore - --data "$0" --dry-run`, s.host.dir).says("is whole")

	database, key := "FURROW_DATABASE="+testenv.Postgres(t), s.host.path("key")
	operator := s.with(database)
	operator.run(
		"furrow", "restore", "all.furrow", "--key-file", firstKey,
	).exits(1).says("the backup is encrypted with key")
	s.write(files{"cut.furrow": s.read("all.furrow")[:1000]})
	operator.run(
		"furrow", "restore", "cut.furrow", "--key-file", key,
	).exits(1).says("cut.furrow: the backup is damaged: it is cut short")
	s.run("furrow", "restore", "all.furrow", "--data", s.host.dir).exits(1).says("never overwrites")
	operator.ok("furrow", "restore", "all.furrow", "--key-file", key).says("paused", "furrow resume --all")

	moved := newServer(t, database, "--key-file="+key, "FURROW_SANDBOX_ALLOW="+world.dir, "--log-format=json")
	moved.process.says(`"level":"WARN","msg":"restored from a backup`)
	moved.with("FURROW_TOKEN="+s.getenv("FURROW_TOKEN")).ok(
		"furrow", "get", "workspace", "app",
	).says("restored from a backup")
	moved.apply(world.doc("app", "vars: {v: two}", "approval: auto"), "--take-over").exits(0)
	moved.awaitPhase("app", workspace.Waiting)
	moved.run("furrow", "doctor").exits(1).says("furrow resume --all")
	world.records("")

	operator.run("furrow", "key", "rotate", "--key-file", key).exits(1).says("furrow key add")
	operator.ok("furrow", "key", "add", "--key-file", key)
	operator.ok("furrow", "key", "rotate", "--key-file", key)
	moved.ok("furrow", "resume", "--all", "--nothing-applied-since").says("Resumed 1 workspace")
	moved.awaitPhase("app", workspace.Ready)
	world.records("-app=one +app=two")

	// Only the last key is needed now, and no other will do.
	lines := strings.Fields(s.host.read("key"))
	moved.process.stop(syscall.SIGTERM)
	moved.host.run(
		"furrow", append(moved.args, "--key-file", firstKey)...,
	).exits(1).says("the database is encrypted with key")
	s.host.write(files{"key": lines[len(lines)-1]})
	moved.boot()
	operator.in(".").with("FURROW_URL="+moved.client.URL).ok(
		"furrow", "doctor", "--key-file", key, "--deep",
	).says("values open")
	moved.ok("furrow", "delete", "workspace", "app", "--yes", "--wait")
	world.records("-app=two")
}

func TestMetricsAndDoctorShowAQueueWithNoWorker(t *testing.T) {
	t.Parallel()
	scraped := testenv.FreeAddr(t)
	s := newServer(t, "--workers=0", "--metrics-listen="+scraped)
	s.apply(inlineDoc("app", "# empty")).exits(0)
	s.run("furrow", "doctor", "--data", s.host.dir).exits(1).says("pool default problem It has 1 job waiting",
		"data ok", "tofu ok 1.", "sandbox ok")
	s.ok("furrow", "cancel", "app")
	s.ok("furrow", "retry", "app")

	get := func(path string) (int, string) {
		resp, err := http.Get("http://" + scraped + path)
		must(t, err)
		defer resp.Body.Close()
		body, err := io.ReadAll(resp.Body)
		must(t, err)
		return resp.StatusCode, string(body)
	}
	_, metrics := get("/metrics")
	for _, want := range []string{
		`furrow_pool_queued_jobs{organization="",pool="default"} 1`, `furrow_pool_workers{organization="",pool="default"} 0`,
		`furrow_workspaces{phase="Held"} 0`, `furrow_runs_total{status="canceled",trigger="spec"} 1`,
		`furrow_http_requests_total{code="200"}`,
	} {
		if !strings.Contains(metrics, want) {
			t.Errorf("the metrics lack %s:\n%s", want, metrics)
		}
	}
	status, _ := get("/api/v1/backup")
	equal(t, "the API's status on the metrics' address", status, http.StatusNotFound)
}
