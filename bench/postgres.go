package main

import (
	"context"
	"flag"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"

	"furrow/internal/notroot"
)

var showStatements = flag.Bool("statements", false, "list what PostgreSQL spends its time on, which slows it a little")

// postgres is a PostgreSQL server of its own. It is as durable as by default: only its memory is sized.
type postgres struct {
	cmd *exec.Cmd
	dir string
	url string
}

func (l *lab) startPostgres() postgres {
	sh := l.shell(l.env)
	initdb := sh.command(
		"initdb", "--no-sync", "--auth=trust", "--username=furrow", "--encoding=UTF8", "--locale=C", "data",
	)
	initdb.SysProcAttr = notroot.Attributes()
	finish(initdb)
	args := []string{"postgres", "-D", "data", "-h", "", "-k", sh.dir, "--shared_buffers=2GB", "--max_wal_size=8GB"}
	if *showStatements {
		args = append(args, "--shared_preload_libraries=pg_stat_statements", "--pg_stat_statements.track_planning=on")
	}
	p := postgres{sh.command(args...), sh.dir, "postgres://furrow@/postgres?host=" + sh.dir}
	p.cmd.SysProcAttr = notroot.Attributes()
	p.cmd.Stderr = must(os.Create(filepath.Join(sh.dir, "log")))
	check(p.cmd.Start())
	await("PostgreSQL to start", time.Minute, func() bool {
		conn, err := pgx.Connect(context.Background(), p.url)
		return err == nil && conn.Close(context.Background()) == nil
	})
	return p
}

func (p postgres) stop() {
	check(p.cmd.Process.Signal(syscall.SIGQUIT))
	_ = p.cmd.Wait() // It was told to quit at once.
	os.RemoveAll(p.dir)
}

func (p postgres) with(use func(context.Context, *pgx.Conn)) {
	ctx := context.Background()
	conn := must(pgx.Connect(ctx, p.url))
	defer conn.Close(ctx)
	use(ctx, conn)
}

func (p postgres) exec(statement string) {
	p.with(func(ctx context.Context, conn *pgx.Conn) { must(conn.Exec(ctx, statement)) })
}

func (p postgres) number(query string) (n float64) {
	p.with(func(ctx context.Context, conn *pgx.Conn) { check(conn.QueryRow(ctx, query).Scan(&n)) })
	return n
}

func (p postgres) walBytes() float64 {
	return p.number(`SELECT CAST(pg_current_wal_lsn() - '0/0' AS float8)`)
}

func (p postgres) resetStatements() {
	if *showStatements {
		p.exec(`CREATE EXTENSION IF NOT EXISTS pg_stat_statements; SELECT pg_stat_statements_reset()`)
	}
}

func (p postgres) logStatements(checks float64) {
	if !*showStatements {
		return
	}
	log.Printf("%.1f statements a check; for each check, calls, µs of planning, µs of running, and pages:",
		p.number(`SELECT CAST(SUM(calls) AS float8) FROM pg_stat_statements`)/checks)
	p.with(func(ctx context.Context, conn *pgx.Conn) {
		var calls, planning, running, pages float64
		var query string
		rows := must(conn.Query(
			ctx, `SELECT calls, total_plan_time, total_exec_time, shared_blks_hit + shared_blks_read, query
			FROM pg_stat_statements ORDER BY total_plan_time + total_exec_time DESC LIMIT 40`,
		))
		must(pgx.ForEachRow(rows, []any{&calls, &planning, &running, &pages, &query}, func() error {
			log.Printf("%6.2f %6.0f %6.0f %6.1f  %.130s",
				calls/checks, 1000*planning/checks, 1000*running/checks, pages/checks, strings.Join(strings.Fields(query), " "))
			return nil
		}))
	})
}

func await(what string, limit time.Duration, done func() bool) {
	for deadline := time.Now().Add(limit); !done(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			panic("gave up waiting for " + what)
		}
	}
}
