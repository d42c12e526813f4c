package server

import (
	"bytes"
	"database/sql"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"furrow/internal/server/store"
	"furrow/internal/testenv"
)

func TestMain(m *testing.M) {
	defer testenv.StopPostgres()
	m.Run()
}

// operator does to a data directory what a person would.
type operator struct {
	*testing.T
	Storage
}

func newOperator(t *testing.T) operator {
	t.Parallel()
	return operator{t, Storage{DataDir: t.TempDir()}}
}

func (o operator) on(database string) operator {
	o.Database = database
	return o
}

// elsewhere is another server's directory, with the same key.
func (o operator) elsewhere() operator {
	o.KeyFile = o.KeyPath()
	o.DataDir = o.TempDir()
	return o
}

func (o operator) check(err error) {
	o.Helper()
	if err != nil {
		o.Fatal(err)
	}
}

func (o operator) path(name string) string { return filepath.Join(o.DataDir, name) }

func (o operator) config() Config {
	return Config{
		Storage: o.Storage, LeaseTime: time.Hour, PollInterval: time.Hour, FullPlanInterval: time.Hour,
		MaxUpload: 1 << 20, Log: slog.New(slog.DiscardHandler),
	}
}

func (o operator) start() *Server {
	o.Helper()
	srv, err := Open(o.Context(), o.config())
	o.check(err)
	_, err = srv.Tokens.Bootstrap(o.Context(), "")
	o.check(err)
	return srv
}

func (o operator) serve() {
	o.Helper()
	o.check(o.start().Close())
}

func (o operator) backup() *bytes.Buffer {
	o.Helper()
	var saved bytes.Buffer
	o.check(o.Backup(o.Context(), &saved))
	return &saved
}

func (o operator) restore(saved *bytes.Buffer) {
	o.Helper()
	_, err := o.Restore(o.Context(), saved, false)
	o.check(err)
}

func (o operator) paused() bool {
	o.Helper()
	found, err := store.Peek(o.Context(), o.address())
	o.check(err)
	return found.Paused
}

func (o operator) exec(statement string) {
	o.Helper()
	driver := "sqlite"
	if o.Database != "" {
		driver = "pgx"
	}
	db, err := sql.Open(driver, o.address())
	o.check(err)
	defer db.Close()
	_, err = db.Exec(statement)
	o.check(err)
}

func (o operator) accept() {
	o.Helper()
	done, err := o.Accept(o.Context())
	o.check(err)
	if !done.Changed || !o.paused() {
		o.Errorf("accepting changed something: %v; paused: %v", done.Changed, o.paused())
	}
	o.serve()
}

// refused checks every way to open the database, and that none of them changes it or the directory's record.
func (o operator) refused(words ...string) {
	o.Helper()
	files := func() string {
		database, dbErr := os.ReadFile(o.path("furrow.db"))
		record, _ := os.ReadFile(o.bindingPath())
		if dbErr != nil {
			database = []byte("absent")
		}
		return string(database) + string(record)
	}
	before := files()
	refusals := map[string]error{"backup": o.Backup(o.Context(), &bytes.Buffer{})}
	_, refusals["server"] = Open(o.Context(), o.config())
	_, refusals["key rotate"] = o.RotateKey(o.Context())
	_, refusals["doctor"] = o.Inspect(o.Context())
	_, _, refusals["regain-admin"] = o.RegainAdmin(o.Context(), "me")
	for command, err := range refusals {
		for _, word := range words {
			if err == nil || !strings.Contains(err.Error(), word) {
				o.Errorf("%s: no %q in: %v", command, word, err)
			}
		}
	}
	if files() != before {
		o.Error("a refusal changed the directory")
	}
}

// asFirstRelease leaves the directory as a server that knew no identities did.
func (o operator) asFirstRelease() {
	o.Helper()
	o.exec(`DELETE FROM identity`)
	o.check(os.Remove(o.bindingPath()))
	o.check(os.WriteFile(o.path("env"), nil, 0o600))
	o.check(os.WriteFile(o.path("server.lock"), nil, 0o600))
	o.touch("server.lock", -time.Hour)
	o.touch("env", -time.Minute)
}

func (o operator) touch(name string, fromNow time.Duration) {
	o.Helper()
	at := time.Now().Add(fromNow)
	o.check(os.Chtimes(o.path(name), at, at))
}

func TestADirectoryFollowsItsMoveToPostgreSQL(t *testing.T) {
	lite := newOperator(t)
	lite.serve()
	pg := lite.on(testenv.Postgres(t))
	pg.refused("is empty", "furrow restore")
	pg.restore(lite.backup())
	lite.refused("FURROW_DATABASE is not set", "stale")
	pg.serve()
	lite.refused("FURROW_DATABASE is not set", "furrow database accept")

	second := pg.elsewhere()
	second.serve()
	separator := "?"
	if strings.Contains(pg.Database, "?") {
		separator = "&"
	}
	pg.on(pg.Database + separator + "password=hunter2").serve()
	record, err := os.ReadFile(pg.bindingPath())
	if err != nil || bytes.Contains(record, []byte("hunter2")) {
		t.Errorf("the record is %s: %v", record, err)
	}

	// A restore that is made elsewhere is taken by every server, and the database that it replaces by none.
	newer := pg.on(testenv.Postgres(t))
	newer.elsewhere().restore(pg.backup())
	pg.serve()
	newer.serve()
	pg.refused("another database")
	newer.exec(`DELETE FROM restoration`)
	second.on(newer.Database).serve()

	// Going back to the file is possible, and pauses it.
	lite.accept()
	lite.exec(`DELETE FROM restoration`)
	newer.refused("another database")
}

func TestAResumedDrillIsNotTakenForTheDatabase(t *testing.T) {
	lite := newOperator(t)
	srv := lite.start()
	lock, err := lite.lockDir()
	lite.check(err)
	drill := lite.on(testenv.Postgres(t))
	drill.restore(lite.backup())
	drill.exec(`DELETE FROM restoration`)
	lite.check(srv.Close())
	lite.check(lock.Close())
	lite.serve()
	drill.refused("another database")
}

func TestAMissingEmptyOldOrOtherFileIsRefused(t *testing.T) {
	o := newOperator(t)
	o.serve()
	saved := o.backup()
	old, err := os.ReadFile(o.path("furrow.db"))
	o.check(err)
	o.serve()
	if done, err := o.Accept(t.Context()); err != nil || done.Changed || o.paused() {
		t.Errorf("accepting the directory's own database: %+v, %v", done, err)
	}
	put := func(data []byte) {
		o.check(os.RemoveAll(o.path("furrow.db-wal")))
		o.check(os.WriteFile(o.path("furrow.db"), data, 0o600))
	}

	put(old)
	o.refused("a stale copy", "furrow database accept")
	o.accept()

	stranger := o.elsewhere()
	stranger.serve()
	other, err := os.ReadFile(stranger.path("furrow.db"))
	o.check(err)
	put(other)
	o.refused("another database")

	put(nil)
	o.refused("is empty", "furrow restore")
	o.check(os.Remove(o.path("furrow.db")))
	o.refused("is missing", "furrow restore", "new --data")
	if _, err := o.Accept(t.Context()); err == nil {
		t.Error("no database at all was accepted")
	}
	o.restore(saved)
	o.serve()

	o.check(os.WriteFile(o.bindingPath(), []byte("{"), 0o600))
	o.refused("is damaged")
	o.accept()
}

func TestADirectoryOfTheFirstReleaseIsJudgedByItsFiles(t *testing.T) {
	o := newOperator(t)
	o.serve()
	o.asFirstRelease()
	o.on(testenv.Postgres(t)).refused("is empty", "Unset FURROW_DATABASE")
	o.serve()

	// A server has started since the file was written.
	o.asFirstRelease()
	o.touch("env", time.Minute)
	o.refused("looks stale", "FURROW_DATABASE")
	// The same, but because the directory was copied.
	o.touch("server.lock", time.Second)
	o.serve()

	o.asFirstRelease()
	o.check(os.Remove(o.path("furrow.db")))
	o.refused("is missing")
}

func TestADatabaseThatGoesBackUnderItsServerIsPaused(t *testing.T) {
	o := newOperator(t).on(testenv.Postgres(t))
	srv := o.start()
	defer srv.Close()
	o.check(srv.tick(t.Context()))
	if o.paused() {
		t.Fatal("paused for no reason")
	}
	o.exec(`UPDATE identity SET ticks = ticks - 1`)
	o.check(srv.tick(t.Context()))
	if !o.paused() {
		t.Error("not paused")
	}
}

func (o operator) awaitReadiness(srv *Server, status int, text string) {
	o.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		answer := httptest.NewRecorder()
		srv.Handler.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/readyz", nil))
		if answer.Code == status && strings.Contains(answer.Body.String(), text) {
			return
		}
		if time.Now().After(deadline) {
			o.Fatalf("/readyz answers %d: %s", answer.Code, answer.Body)
		}
	}
}

func TestReadinessFailsWhileTheDatabaseTakesNoWrites(t *testing.T) {
	o := newOperator(t).on(testenv.Postgres(t))
	srv := o.start()
	defer srv.Close()
	o.awaitReadiness(srv, http.StatusOK, "ok")
	o.exec(`DO $$ BEGIN EXECUTE format('ALTER DATABASE %I SET default_transaction_read_only = on', ` +
		`current_database()); END $$`)
	o.exec(`SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() AND pid <> ` +
		`pg_backend_pid()`)
	o.awaitReadiness(srv, http.StatusServiceUnavailable, "takes no writes")
	found, err := o.Inspect(t.Context())
	if err != nil || found.WriteError == nil {
		t.Errorf("the doctor finds %v, %v", found.WriteError, err)
	}
}
