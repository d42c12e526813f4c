// Package worker claims jobs from a server, hands each to a detached runner, and relays what the runner produces.
package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"furrow/internal/core/fault"
	"furrow/internal/protocol"
	"furrow/internal/terraform/cliconfig"
	"furrow/internal/worker/checkout"
	"furrow/internal/worker/limit"
	"furrow/internal/worker/release"
	"furrow/internal/worker/replay"
	"furrow/internal/worker/runenv"
	"furrow/internal/worker/runner"
	"furrow/internal/worker/sandbox"
	"furrow/internal/worker/spool"
	"furrow/internal/worker/workdir"
)

// Config describes a worker.
type Config struct {
	Client *protocol.Client
	Name   string
	// Version is that of this program, for the list of workers.
	Version string
	// ServerURL is where engines reach the server. Default: that of Client.
	ServerURL string
	// DataDir holds spools and caches, and belongs on a persistent volume. Only one worker can use it.
	DataDir string
	// WorkRoot is where runs happen. It must be the same path on every worker. Default: DefaultWorkRoot.
	WorkRoot string
	// Slots is how many jobs run at once.
	Slots int
	// Grace is how long applies may go on, at shutdown, before they are interrupted.
	Grace time.Duration
	// Releases has a CacheDir under DataDir, and the Path of Environ, unless they are given.
	Releases release.Config
	// Gateway lets plans go through the gateway and leave traces, and lets checks replay them.
	Gateway bool
	// ResidentProviders adds to the providers that stay running between replays, each as [HOST/]NAMESPACE/NAME.
	ResidentProviders []string
	// ResidentMemory is how many bytes those may hold together. With none, every replay starts its own.
	ResidentMemory int64
	// CodeCache is how many bytes of code are kept between jobs. With none, every job downloads its own.
	CodeCache int64
	// Sandbox confines runs, unless it is nil. DataDir and WorkRoot are always private.
	Sandbox *sandbox.Options
	// Limits bound each job.
	Limits limit.Options
	// Environ is the worker's environment, of which runs inherit a part.
	Environ []string
	// RunnerCommand starts a process that calls runner.Main. The spool's directory is appended.
	RunnerCommand []string
	Log           *slog.Logger
}

// DefaultWorkRoot is the same path on every machine, for the same user.
func DefaultWorkRoot() string { return fmt.Sprintf("/var/tmp/furrow-%d", os.Geteuid()) }

type worker struct {
	Config
	settings  spool.Settings
	replayer  *replay.Replayer
	checkouts *checkout.Pool
	idle      idleRunners
	// draining ends when no more is to be claimed. alive ends when the server cannot be used
	// at all: jobs are then left as they are, for the next worker to adopt.
	draining, alive context.Context
	abort           context.CancelCauseFunc

	jobs sync.WaitGroup
	// freed gets a value when a job ends.
	freed chan struct{}
	mu    sync.Mutex
	busy  int
	// latest holds, by job ID, a channel that is closed when the newest claim of that job has been dealt with.
	latest map[string]chan struct{}
}

// Run works until ctx ends and its jobs have been wound up; the server should stay reachable until then.
// An unreachable server is tried again. A refused token is an error.
func Run(ctx context.Context, cfg Config) error {
	w := &worker{Config: cfg, freed: make(chan struct{}, 1), latest: map[string]chan struct{}{}}
	if err := w.configure(); err != nil {
		return err
	}
	lock, err := spool.TryLock(filepath.Join(w.settings.DataDir, "worker.lock"))
	if errors.Is(err, spool.ErrLocked) {
		return fault.New(fault.Conflict, "another worker is using %s; stop it, or give this one its own data directory",
			w.DataDir)
	} else if err != nil {
		return err
	}
	defer lock.Close()
	w.checkouts = w.openCheckouts()
	defer w.checkouts.Close()
	w.replayer = replay.New(w.settings, w.ResidentMemory, runner.Evict)
	defer w.replayer.Close()
	defer w.idle.dismiss()

	w.alive, w.abort = context.WithCancelCause(context.WithoutCancel(ctx))
	defer w.abort(nil)
	var drain context.CancelFunc
	w.draining, drain = context.WithCancel(w.alive)
	defer drain()
	defer context.AfterFunc(ctx, drain)()

	if err := workdir.Sweep(w.settings.WorkRoot); err != nil {
		w.Log.Warn("cannot remove what an earlier worker's replays left", "error", err)
	}
	if err := w.adoptSpools(); err != nil {
		return err
	}
	w.claimJobs()
	w.jobs.Wait()
	w.leave()
	return context.Cause(w.alive)
}

var providerAddress = regexp.MustCompile(`^([\w.:-]+/)?[\w-]+/[\w-]+$`)

func (w *worker) configure() (err error) {
	switch {
	case w.Slots < 1:
		return fault.New(fault.Invalid, "a worker needs at least one slot, not %d", w.Slots)
	case w.Client == nil || w.DataDir == "" || len(w.RunnerCommand) == 0:
		return errors.New("a worker needs a client, a data directory and a runner command")
	}
	if w.Log == nil {
		w.Log = slog.Default()
	}
	for _, address := range w.ResidentProviders {
		if !providerAddress.MatchString(address) {
			return fault.New(fault.Invalid,
				"the resident provider %q is not a provider's address; write NAMESPACE/NAME, as in hashicorp/google, "+
					"or HOST/NAMESPACE/NAME",
				address)
		}
	}
	s := &w.settings
	s.Gateway = w.Gateway
	s.Listed = w.ResidentProviders
	s.DataDir, err = filepath.Abs(w.DataDir)
	if err != nil {
		return fmt.Errorf("locate the data directory: %w", err)
	}
	if err := os.MkdirAll(w.spoolRoot(), 0o700); err != nil {
		return err
	}
	s.DataDir, err = filepath.EvalSymlinks(s.DataDir)
	if err != nil {
		return fmt.Errorf("resolve the data directory: %w", err)
	}
	s.WorkRoot, err = workdir.PrivateDir(cmp.Or(w.WorkRoot, DefaultWorkRoot()))
	if err != nil {
		return err
	}
	s.Environ = runenv.Inherited(w.Environ)
	s.Releases = w.Releases
	s.Releases.CacheDir = cmp.Or(s.Releases.CacheDir, filepath.Join(s.DataDir, "engines"))
	s.Releases.Path = cmp.Or(s.Releases.Path, w.getenv("PATH"))
	if path := w.getenv("TF_CLI_CONFIG_FILE"); path != "" {
		s.ProviderInstallation, err = cliconfig.ProviderInstallation(path)
		if err != nil {
			return err
		}
	}
	if err := s.Releases.Validate(); err != nil {
		return err
	}
	if err := w.settleLimits(); err != nil {
		return err
	}
	return w.confine(cliconfig.ProviderDirs(s.ProviderInstallation))
}

func (w *worker) getenv(name string) string {
	for _, entry := range slices.Backward(w.Environ) {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}

func (w *worker) spoolRoot() string { return filepath.Join(w.settings.DataDir, "spool") }

// adoptSpools takes up the jobs of the worker that last used the data directory.
func (w *worker) adoptSpools() error {
	entries, err := os.ReadDir(w.spoolRoot())
	for _, entry := range entries {
		dir := filepath.Join(w.spoolRoot(), entry.Name())
		s, err := spool.Open(dir)
		if err != nil {
			w.discardSpool(dir, err)
			continue
		}
		w.Log.Info("adopting a job", "job", s.Job.ID, "kind", s.Job.Kind)
		w.launch(s.Job, func(j *job) { j.adopt(s) })
	}
	return err
}

// discardSpool removes what a crash left of a spool that was being made or deleted.
func (w *worker) discardSpool(dir string, cause error) {
	var err error
	if !errors.Is(cause, os.ErrNotExist) {
		var kept []string
		kept, err = w.keepUnsaved(&spool.Spool{Dir: dir})
		w.Log.Error("a spool cannot be read", "spool", dir, "error", cause, "stateKept", kept)
	}
	if err == nil {
		err = os.RemoveAll(dir)
	}
	if err != nil {
		w.Log.Error("a spool cannot be removed", "spool", dir, "error", err)
	}
}

func (w *worker) free() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.Slots - w.busy
}

// launch gives a job a slot and a heartbeat, and does its work.
func (w *worker) launch(claimed protocol.Job, work func(*job)) {
	done := make(chan struct{})
	w.mu.Lock()
	earlier := w.latest[claimed.ID]
	w.latest[claimed.ID] = done
	w.busy++
	w.mu.Unlock()

	w.jobs.Go(func() {
		j := w.newJob(claimed)
		stop := j.startHeartbeat()
		// A job that was requeued can come back while its last attempt still has the spool.
		if earlier != nil {
			<-earlier
		}
		work(j)
		stop()

		w.mu.Lock()
		w.busy--
		if w.latest[claimed.ID] == done {
			delete(w.latest, claimed.ID)
		}
		w.mu.Unlock()
		close(done)
		select {
		case w.freed <- struct{}{}:
		default:
		}
	})
}
