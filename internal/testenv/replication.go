package testenv

import (
	"context"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"furrow/internal/notroot"
)

// Node is a PostgreSQL server of a test's own, which may be a primary or a standby.
type Node struct {
	Addr   string
	t      testing.TB
	dir    string
	server *exec.Cmd
}

// NodeURL is the URL of the nodes' database at one address, or at several with commas between them.
func NodeURL(addresses string) string {
	return "postgres://furrow@" + addresses + "/postgres?sslmode=disable"
}

// NewPrimary starts a new, empty server.
func NewPrimary(t testing.TB) *Node {
	t.Helper()
	n := newNode(t)
	n.run("initdb", "--no-sync", "--auth=trust", "--username=furrow", "--encoding=UTF8", "--locale=C", n.data())
	n.start()
	return n
}

// NewStandby copies the primary, which from then on acknowledges no commit before the copy has it.
func (n *Node) NewStandby() *Node {
	n.t.Helper()
	standby := newNode(n.t)
	standby.run("pg_basebackup", "--no-sync", "--checkpoint=fast", "--write-recovery-conf", "--no-manifest",
		"--dbname", NodeURL(n.Addr), "--pgdata", standby.data())
	standby.start()
	n.Set("synchronous_standby_names", "*")
	n.await(`SELECT EXISTS (SELECT FROM pg_stat_replication WHERE sync_state = 'sync')`)
	return standby
}

// Promote makes a standby the primary.
func (n *Node) Promote() {
	n.t.Helper()
	n.await(`SELECT CASE WHEN pg_is_in_recovery() THEN pg_promote() ELSE TRUE END`)
}

// Kill ends the server as a crash does, with no checkpoint and no wait for its clients.
func (n *Node) Kill() { n.stop(syscall.SIGQUIT) }

// Demote starts the server again as a standby.
func (n *Node) Demote() {
	n.t.Helper()
	n.stop(syscall.SIGINT)
	if err := os.WriteFile(filepath.Join(n.data(), "standby.signal"), nil, 0o600); err != nil {
		n.t.Fatal(err)
	}
	n.start()
}

// Set changes a setting of the running server.
func (n *Node) Set(name, value string) {
	n.t.Helper()
	conn, err := pgx.Connect(n.t.Context(), NodeURL(n.Addr))
	if err != nil {
		n.t.Fatal(err)
	}
	defer conn.Close(n.t.Context())
	for _, statement := range []string{`ALTER SYSTEM SET ` + name + ` = '` + value + `'`, `SELECT pg_reload_conf()`} {
		if _, err := conn.Exec(n.t.Context(), statement); err != nil {
			n.t.Fatal(err)
		}
	}
	n.await(`SELECT current_setting('` + name + `') = '` + value + `'`)
}

func newNode(t testing.TB) *Node {
	n := &Node{Addr: FreeAddr(t), t: t, dir: t.TempDir()}
	t.Cleanup(n.Kill)
	return n
}

func (n *Node) data() string { return filepath.Join(n.dir, "data") }

// command finds a program beside postgres, since .tools/bin links to only a few.
func (n *Node) command(name string, args ...string) *exec.Cmd {
	n.t.Helper()
	postgres, err := filepath.EvalSymlinks(Program(n.t, "postgres"))
	if err != nil {
		n.t.Fatal(err)
	}
	cmd := exec.Command(filepath.Join(filepath.Dir(postgres), name), args...)
	cmd.SysProcAttr = notroot.Attributes()
	return cmd
}

func (n *Node) run(name string, args ...string) {
	n.t.Helper()
	output, err := n.command(name, args...).CombinedOutput()
	if err != nil {
		n.t.Fatalf("%s: %v\n%s", name, err, output)
	}
}

func (n *Node) start() {
	n.t.Helper()
	log, err := os.Create(filepath.Join(n.dir, "log"))
	if err != nil {
		n.t.Fatal(err)
	}
	defer log.Close()
	host, port, _ := net.SplitHostPort(n.Addr)
	server := n.command("postgres", "-D", n.data(), "-h", host, "-p", port, "-k", "",
		"-c", "fsync=off", "-c", "shared_buffers=16MB")
	server.Stdout = log
	server.Stderr = log
	if err := server.Start(); err != nil {
		n.t.Fatal(err)
	}
	n.server = server
	n.await(`SELECT TRUE`)
}

func (n *Node) stop(signal syscall.Signal) {
	if n.server == nil {
		return
	}
	_ = n.server.Process.Signal(signal) // It may have ended already.
	_ = n.server.Wait()
	n.server = nil
}

// await repeats a query until it answers true.
func (n *Node) await(query string) {
	n.t.Helper()
	ctx, cancel := context.WithTimeout(n.t.Context(), 2*time.Minute)
	defer cancel()
	for {
		var holds bool
		conn, err := pgx.Connect(ctx, NodeURL(n.Addr))
		if err == nil {
			err = conn.QueryRow(ctx, query).Scan(&holds)
			conn.Close(ctx)
		}
		if holds {
			return
		}
		if ctx.Err() != nil {
			log, _ := os.ReadFile(filepath.Join(n.dir, "log"))
			n.t.Fatalf("%s never held: %v\n%s", query, err, log)
		}
		time.Sleep(100 * time.Millisecond)
	}
}
