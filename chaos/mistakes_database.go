//go:build linux

package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"furrow/internal/core/gate"
	"furrow/internal/protocol"
)

// ownServer is one furrow server with SQLite and its own workers. No machine's fault reaches it.
type ownServer struct {
	server
	log *os.File
	// data is the directory that it ought to run on.
	data string
}

// workAlone is work, on a server of the team's own.
func (t *team) workAlone(ctx context.Context) error {
	log, err := os.Create(t.path("logs", "alone.log"))
	if err != nil {
		return err
	}
	defer log.Close()
	t.own = &ownServer{server: server{address: t.address(2 + serverCount)}, log: log, data: t.path("alone")}
	defer t.stopOwn()
	if err := t.startOwn(ctx, t.own.data); err != nil {
		return err
	}
	token, err := adminToken(t.own.data)
	if err != nil {
		return err
	}
	t.client = &protocol.Client{URL: "http://" + t.own.address, Token: token, HTTP: &http.Client{Timeout: time.Minute}}
	t.work(ctx)
	return nil
}

var errNoStart = errors.New("the server refused to start")

// startOwn stops the team's server, and starts it on a data directory.
func (t *team) startOwn(ctx context.Context, data string) error {
	t.stopOwn()
	t.own.resume()
	cmd := exec.Command(t.path("furrow"), "server", "--data", data, "--listen", t.own.address, "--workers", "2",
		"--key-file", t.path("key"), "--work-root", t.path("alone-work"))
	cmd.Env = t.runEnv
	cmd.Stdout = t.own.log
	cmd.Stderr = t.own.log
	exited := t.own.start(t.alive, cmd)
	if exited == nil {
		return errors.New("the server could not be run")
	}
	serving, stop := context.WithCancelCause(ctx)
	t.running.Go(func() {
		fmt.Fprintln(t.own.log, "ended:", cmd.Wait())
		close(exited)
		stop(errNoStart)
	})
	return t.own.awaitReady(serving)
}

func (t *team) stopOwn() { <-t.own.halt(syscall.SIGTERM) }

// restoreBackup restores a backup from before an edit, and resumes with repairs on. The way out is the database that it
// replaced.
func (t *team) restoreBackup(ctx context.Context) error {
	var backup bytes.Buffer
	saving := func(ctx context.Context) error { return t.client.Backup(ctx, &backup) }
	if err := inTurn(t.declaring(repairsOn), saving, t.replaceTop)(ctx); err != nil {
		return err
	}
	restored := t.path("restored")
	restore := exec.CommandContext(ctx, t.path("furrow"), "restore", "-", "--data", restored, "--key-file", t.path("key"))
	restore.Env = t.runEnv
	restore.Stdin = &backup
	if output, err := restore.CombinedOutput(); err != nil {
		return fmt.Errorf("furrow restore: %w: %s", err, output)
	}
	starting := func(ctx context.Context) error { return t.startOwn(ctx, restored) }
	resuming := func(ctx context.Context) error {
		_, err := t.client.ResumeAll(ctx, false)
		return err
	}
	t.wentBack = true
	err := inTurn(starting, resuming, t.checkUntilRepairWaits, t.meets(gate.Restored))(ctx)
	t.wentBack = false
	// The team's next workspace needs the server, even if this one has been given up.
	if err := errors.Join(err, t.startOwn(t.alive, t.own.data), os.RemoveAll(restored)); err != nil {
		return err
	}
	return t.correct(ctx)
}

// startOnWrongDatabase starts the server with its database missing, or with a copy from before an edit in its place.
func (t *team) startOnWrongDatabase(ctx context.Context) error {
	database := filepath.Join(t.own.data, "furrow.db")
	var stale []byte
	if t.random.IntN(2) == 0 {
		t.stopOwn()
		var err error
		stale, err = os.ReadFile(database)
		if err := errors.Join(err, t.startOwn(ctx, t.own.data)); err != nil {
			return err
		}
		if err := t.replaceTop(ctx); err != nil {
			return err
		}
	}
	t.stopOwn()
	err := os.Rename(database, t.path("current.db"))
	if err == nil && stale != nil {
		err = os.WriteFile(database, stale, 0o600)
	}
	if err == nil {
		err = t.expectNoStart(ctx)
	}
	t.stopOwn()
	if err := errors.Join(err, os.Rename(t.path("current.db"), database), t.startOwn(t.alive, t.own.data)); err != nil {
		return err
	}
	return t.correct(ctx)
}

func (t *team) expectNoStart(ctx context.Context) error {
	switch err := t.startOwn(ctx, t.own.data); {
	case errors.Is(err, errNoStart):
		t.counts.add("Mistakes stopped by", "a server that did not start")
		return nil
	case err != nil:
		return err
	}
	return t.checker.violate(t.owner(), durable,
		"the server of %s serves a database that lacks the state which it has acknowledged", t.owner())
}
