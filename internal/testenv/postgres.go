package testenv

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"furrow/internal/notroot"
)

// cluster is the one PostgreSQL server that a package's tests share.
var cluster struct {
	sync.Mutex
	dir, addr string
	server    *exec.Cmd
	databases int
}

// Postgres returns the URL of a new, empty database. The package's TestMain must call StopPostgres.
func Postgres(t testing.TB) string {
	t.Helper()
	return createDatabase(t, "template1")
}

// CopyPostgres returns the URL of a new copy of a database that Postgres made. The original must have no connections.
func CopyPostgres(t testing.TB, original string) string {
	t.Helper()
	config, err := pgx.ParseConfig(original)
	if err != nil {
		t.Fatal(err)
	}
	return createDatabase(t, config.Database)
}

func createDatabase(t testing.TB, template string) string {
	t.Helper()
	cluster.Lock()
	defer cluster.Unlock()
	if cluster.server == nil {
		startPostgres(t)
	}
	url := func(database string) string {
		return "postgres://furrow@" + cluster.addr + "/" + database + "?sslmode=disable"
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	conn, err := pgx.Connect(ctx, url("postgres"))
	for ; err != nil && ctx.Err() == nil; conn, err = pgx.Connect(ctx, url("postgres")) {
		time.Sleep(50 * time.Millisecond)
	}
	if err != nil {
		log, _ := os.ReadFile(filepath.Join(cluster.dir, "log"))
		t.Fatalf("PostgreSQL did not start: %v\n%s", err, log)
	}
	defer conn.Close(ctx)
	cluster.databases++
	name := fmt.Sprintf("test%d", cluster.databases)
	if _, err := conn.Exec(ctx, "CREATE DATABASE "+name+" TEMPLATE "+template+" STRATEGY FILE_COPY"); err != nil {
		t.Fatal(err)
	}
	return url(name)
}

func startPostgres(t testing.TB) {
	t.Helper()
	dir, err := os.MkdirTemp("", "furrow-pg")
	if err != nil {
		t.Fatal(err)
	}
	cluster.dir = dir
	cluster.addr = FreeAddr(t)
	data := filepath.Join(dir, "data")
	initdb := exec.Command(
		Program(t, "initdb"), "--no-sync", "--auth=trust", "--username=furrow", "--encoding=UTF8", "--locale=C", data,
	)
	initdb.SysProcAttr = notroot.Attributes()
	if output, err := initdb.CombinedOutput(); err != nil {
		t.Fatalf("initdb: %v\n%s", err, output)
	}
	log, err := os.Create(filepath.Join(dir, "log"))
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	host, port, _ := net.SplitHostPort(cluster.addr)
	server := exec.Command(
		Program(t, "postgres"), "-D", data, "-h", host, "-p", port, "-k", "",
		"--fsync=off", "--full_page_writes=off", "--autovacuum=off", "--deadlock_timeout=100ms", "--max_connections=200",
	)
	server.SysProcAttr = notroot.Attributes()
	server.Stdout = log
	server.Stderr = log
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	cluster.server = server
}

// StopPostgres stops the server that Postgres started, if it did.
func StopPostgres() {
	cluster.Lock()
	defer cluster.Unlock()
	if cluster.server != nil {
		_ = cluster.server.Process.Signal(syscall.SIGQUIT)
		_ = cluster.server.Wait()
	}
	if cluster.dir != "" {
		os.RemoveAll(cluster.dir)
	}
}

// EachDatabase runs test on SQLite and on PostgreSQL. The address is a file's path, or a URL.
func EachDatabase(t *testing.T, test func(t *testing.T, address string)) {
	t.Helper()
	t.Run("sqlite", func(t *testing.T) { test(t, filepath.Join(t.TempDir(), "furrow.db")) })
	t.Run("postgres", func(t *testing.T) { test(t, Postgres(t)) })
}
