// Package control holds the server's use cases. Each checks its caller, and changes what it
// changes in one transaction. The HTTP faces only decode, call and encode.
package control

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"sync/atomic"
	"time"

	"furrow/internal/archive"
	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/ident"
	"furrow/internal/core/run"
	"furrow/internal/core/state"
	"furrow/internal/protocol"
	"furrow/internal/server/notifier"
	"furrow/internal/server/store"
)

// Config is what an operator can set.
type Config struct {
	// LeaseTime is how long a worker may be silent before its jobs lapse.
	LeaseTime time.Duration
	// PollInterval is how often each source is asked for a new revision.
	PollInterval time.Duration
	// FullPlanInterval is the longest that a workspace's checks go without a full plan.
	FullPlanInterval time.Duration
	// MaxUpload is the size of the largest state or packed archive, in bytes.
	MaxUpload int64
	Retention Retention
	Notifier  *notifier.Sender
	Log       *slog.Logger
	// Hostnames are what configurations may call the server, in terraform_remote_state.
	Hostnames []string
	// SessionLife is how long a browser stays signed in. The default is signin.DefaultSessionLife.
	SessionLife time.Duration
	// Now is the clock.
	Now func() time.Time
}

// Service is the use cases, over one store.
type Service struct {
	Config
	Counters Counters
	// URL is where others reach the server. It is set before Run is called.
	URL   string
	store *store.Store
	// localToken is the embedded worker's. It lives only in this process.
	localToken string
	sightings  sightings
	turns      turns
	// claiming admits a few claims at a time. When many checks fall due, every idle worker asks at once,
	// and would otherwise take the connections and the CPU that people's requests need.
	claiming chan struct{}
	draining atomic.Bool
	// closing ends every wait, so that held requests do not delay a shutdown.
	closing context.Context
	close   context.CancelFunc
}

// New returns the use cases. Run does their background work.
func New(st *store.Store, cfg Config) *Service {
	s := &Service{Config: cfg, Counters: newCounters(), store: st, localToken: ident.NewSecret("furrow_worker")}
	s.claiming = make(chan struct{}, min(max(runtime.GOMAXPROCS(0), 2), 8))
	s.closing, s.close = context.WithCancel(context.Background())
	return s
}

// StopWaiting answers every held request at once, now and from now on.
func (s *Service) StopWaiting() { s.close() }

// Drain makes Ready fail from now on, so that load balancers turn to other servers.
func (s *Service) Drain() { s.draining.Store(true) }

// ErrDraining is why a server that is about to stop is not ready.
var ErrDraining = errors.New("the server is shutting down")

// Ready returns an error unless the server should be sent requests.
func (s *Service) Ready(ctx context.Context) error {
	if s.draining.Load() {
		return ErrDraining
	}
	return s.store.Ping(ctx)
}

func (s *Service) archiveLimits() archive.Limits {
	limits := archive.DefaultLimits
	limits.Packed = s.MaxUpload
	return limits
}

const (
	// longPoll is how long a request is held, well within what proxies allow.
	longPoll = 20 * time.Second
	// pollEvery finds the commits of which no notification came.
	pollEvery = time.Second
)

// await calls try at once, and again after each commit on the topic, until it is done or the time is up.
func (s *Service) await(ctx context.Context, topic string, limit time.Duration, try func() (done bool, err error)) error {
	wake, stop := s.store.Watch(topic)
	defer stop()
	return s.awaitOn(ctx, wake, limit, try)
}

func (s *Service) awaitOn(ctx context.Context, wake <-chan struct{}, limit time.Duration, try func() (done bool, err error)) error {
	deadline := time.After(limit)
	for {
		if done, err := try(); done || err != nil || limit <= 0 {
			return err
		}
		select {
		case <-wake:
		case <-time.After(pollEvery):
		case <-deadline:
			return nil
		case <-s.closing.Done():
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// view reads a value from one snapshot.
func view[T any](ctx context.Context, s *Service, read func(*store.Tx) (T, error)) (value T, err error) {
	err = s.store.View(ctx, func(tx *store.Tx) error {
		value, err = read(tx)
		return err
	})
	return value, err
}

// glance reads a value from what is committed, which may change between two statements.
func glance[T any](ctx context.Context, s *Service, read func(*store.Tx) (T, error)) (value T, err error) {
	err = s.store.Glance(ctx, func(tx *store.Tx) error {
		value, err = read(tx)
		return err
	})
	return value, err
}

// named turns the store's ErrNotFound into a refusal that names what was looked for.
// What is hidden from the caller gets the very same refusal.
func named(err error, format string, args ...any) error {
	if errors.Is(err, store.ErrNotFound) || errors.Is(err, access.ErrHidden) {
		return fault.New(fault.NotFound, "%s not found", fmt.Sprintf(format, args...))
	}
	return err
}

// The blobs, by owner.

func archiveBlob(orgID, digest string) store.Blob { return store.Blob{Owner: orgID, Name: digest} }

func artifactBlob(runID string, name protocol.Artifact) store.Blob {
	return store.Blob{Owner: runID, Name: string(name)}
}

func stateBlob(versionID string) store.Blob { return store.Blob{Owner: versionID, Name: "state"} }

func inputsOf(runID string) store.Value[run.Inputs] {
	return store.Value[run.Inputs]{Owner: runID, Name: "inputs"}
}

func changesOf(runID string) store.Value[[]run.Change] {
	return store.Value[[]run.Change]{Owner: runID, Name: "changes"}
}

// summaryOf belongs to a state version, or to a workspace whose state is in its own backend.
func summaryOf(id string) store.Value[state.Summary] {
	return store.Value[state.Summary]{Owner: id, Name: "summary"}
}

// optional treats a missing value as the zero value.
func optional[T any](value T, err error) (T, error) {
	if errors.Is(err, store.ErrNotFound) {
		err = nil
	}
	return value, err
}
