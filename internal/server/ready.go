package server

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"sync"
	"time"

	"furrow/internal/disk"
	"furrow/internal/server/operations"
)

const (
	// probeEvery bounds the writes that /readyz causes, since anybody may ask it.
	probeEvery = 500 * time.Millisecond
	// probeTimeout is how long a write may take before the database counts as stuck.
	probeTimeout = 5 * time.Second
)

// readiness answers /readyz. Its answers name no path and quote no error, which go to the log instead.
type readiness struct {
	operations *operations.Service
	cfg        Config

	mu     sync.Mutex
	latest *probe
}

// probe is one round of trial writes, which all the requests of a moment share.
type probe struct {
	began time.Time
	done  chan struct{}
	// trouble is set before done is closed, and is empty if all is well.
	trouble string
}

func (r *readiness) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	trouble := r.trouble(req.Context())
	if trouble != "" {
		http.Error(w, trouble, http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}

func (r *readiness) trouble(ctx context.Context) string {
	deadline := time.After(probeTimeout)
	// A query cannot be interrupted, and one to a database that has gone silent takes a while to fail.
	answered := make(chan error, 1)
	go func() { answered <- r.operations.Ready(ctx) }()
	var err error
	select {
	case err = <-answered:
	case <-deadline:
		return "the database has not answered in " + probeTimeout.String()
	}
	if errors.Is(err, operations.ErrDraining) {
		return operations.ErrDraining.Error()
	}
	if err != nil {
		return "the database does not answer or is a standby, or the key file lacks its key"
	}
	p := r.current(context.WithoutCancel(ctx))
	select {
	case <-p.done:
		return p.trouble
	case <-deadline:
		return "the database or the disk has not finished a write in " + probeTimeout.String()
	}
}

// current returns the probe that is under way or recent, or else starts one.
func (r *readiness) current(ctx context.Context) *probe {
	r.mu.Lock()
	defer r.mu.Unlock()
	var former string
	if r.latest != nil {
		select {
		case <-r.latest.done:
		default:
			return r.latest
		}
		if time.Since(r.latest.began) < probeEvery {
			return r.latest
		}
		former = r.latest.trouble
	}
	p := &probe{began: time.Now(), done: make(chan struct{})}
	r.latest = p
	go func() {
		defer close(p.done)
		trouble, cause := r.write(ctx)
		p.trouble = trouble
		if cause != nil && trouble != former {
			r.cfg.Log.Error("not ready: "+trouble, "error", cause)
		}
	}()
	return p
}

// write tries the disks first, because a full one is also why SQLite would fail.
func (r *readiness) write(ctx context.Context) (trouble string, cause error) {
	if err := disk.Probe(r.cfg.DataDir); err != nil {
		return "the disk of the server's data directory is full, or takes no writes", err
	}
	if r.cfg.WorkRoot != "" {
		workerDir := filepath.Join(r.cfg.DataDir, "worker")
		if err := errors.Join(disk.Require(workerDir, disk.MinFree), disk.Require(r.cfg.WorkRoot, disk.MinFree)); err != nil {
			return "the disk of the embedded worker is full", err
		}
	}
	if err := r.operations.ProbeWrite(ctx); err != nil {
		return "the database takes no writes; it may be read-only, or its disk full", err
	}
	return "", nil
}
