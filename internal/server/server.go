// Package server puts the store, the use cases and the HTTP faces together.
package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"furrow/internal/server/account"
	"furrow/internal/server/httpx"
	"furrow/internal/server/notifier"
	"furrow/internal/server/services"
	"furrow/internal/server/sso"
	"furrow/internal/server/store"
	"furrow/internal/server/trees"
	"furrow/internal/server/usecase"
	"furrow/internal/server/workerapi"
	"furrow/internal/sleep"
)

// Config is what an operator can set.
type Config struct {
	Storage
	Retention     usecase.Retention
	ExternalURL   string
	WebhookSecret string
	SessionLife   time.Duration
	Proxies       httpx.Proxies
	SSO           sso.Config
	// PrivateNotifications allows notifications to loopback, link-local and private addresses.
	PrivateNotifications bool
	LeaseTime            time.Duration
	PollInterval         time.Duration
	FullPlanInterval     time.Duration
	MaxUpload            int64
	// RateLimit is the requests a second of each token, and of each address without one. Zero means no limit.
	RateLimit int
	// WorkRoot is the embedded worker's work directory, whose disk /readyz checks. It is empty without that worker.
	WorkRoot string
	Log      *slog.Logger
	// Now is the clock. The default is time.Now.
	Now func() time.Time
}

// Server is an open database and the handler that serves it.
type Server struct {
	Handler http.Handler
	// Tokens and SignIn let whoever starts the server make its first token and sign-in link.
	Tokens *account.Tokens
	SignIn *account.SignIn

	services *services.All
	mux      *httpx.Mux
	store    *store.Store
	storage  Storage
	log      *slog.Logger
	// bound is the database as this server last saw it.
	bound binding
}

// Validate refuses settings that cannot work.
func (cfg Config) Validate() error {
	switch {
	case cfg.MaxUpload < 1 || cfg.MaxUpload > workerapi.MaxArtifact:
		return fmt.Errorf("--max-upload must be above zero and at most %d MiB", workerapi.MaxArtifact>>20)
	case cfg.RateLimit < 0 || cfg.RateLimit > maxRateLimit:
		return fmt.Errorf("--rate-limit must be at most %d, or 0 for no limit", maxRateLimit)
	case cfg.LeaseTime < time.Second || cfg.PollInterval < time.Second || cfg.FullPlanInterval < time.Second:
		return fmt.Errorf("--lease-time, --poll-interval and --full-plan-interval must each be at least %s", time.Second)
	case cfg.Retention.Archives != 0 && cfg.Retention.Archives < time.Hour:
		return errors.New("--retain-archives must be at least 1h, since an upload is unused until its run begins")
	}
	return errors.Join(cfg.Storage.Validate(), cfg.SSO.Validate())
}

// Open opens the database, and migrates it. The caller serves Handler and calls Run.
func Open(ctx context.Context, cfg Config) (*Server, error) {
	if err := cfg.Validate(); err != nil {
		return nil, err
	}
	st, identity, err := cfg.open(ctx)
	if err != nil {
		return nil, err
	}
	if cfg.Now == nil {
		cfg.Now = time.Now
	}
	all := services.New(st, usecase.Config{
		LeaseTime:        cfg.LeaseTime,
		PollInterval:     cfg.PollInterval,
		FullPlanInterval: cfg.FullPlanInterval,
		MaxUpload:        cfg.MaxUpload,
		Notifier:         notifier.New(cfg.PrivateNotifications),
		Log:              cfg.Log,
		Now:              cfg.Now,
		Retention:        cfg.Retention,
		SessionLife:      cfg.SessionLife,
	})
	if err := trees.Convert(ctx, all.Env); err != nil {
		return nil, errors.Join(err, st.Close())
	}
	takenAt, err := all.Operations.PauseIfRestored(ctx)
	if err != nil {
		return nil, errors.Join(err, st.Close())
	}
	if !takenAt.IsZero() {
		cfg.Log.Warn("restored from a backup, so workspaces are paused; check their state, then run `furrow resume --all`",
			"taken", takenAt)
	}
	mux := httpx.NewMux()
	return &Server{
		Handler:  newHandler(mux, all, cfg),
		Tokens:   all.Tokens,
		SignIn:   all.SignIn,
		services: all,
		mux:      mux,
		store:    st,
		storage:  cfg.Storage,
		log:      cfg.Log,
		bound:    binding{Identity: identity},
	}, nil
}

// SetAddress tells the server the URL at which others reach it, and the host names by which configurations may call
// it. Both are known only once it listens. Call SetAddress before serving Handler or calling Run.
func (s *Server) SetAddress(url string, hostnames []string) {
	s.services.URL = url
	s.services.Hostnames = hostnames
}

// Run does the background work until ctx ends, and keeps the directory's record of its database current.
func (s *Server) Run(ctx context.Context) {
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		s.services.Run(ctx)
	}()
	for sleep.For(ctx, tickEvery) {
		if err := s.tick(ctx); err != nil && ctx.Err() == nil {
			s.log.Warn("cannot record how far the database has come", "error", err)
		}
	}
	<-stopped
}

// Drain makes /readyz fail from now on, so that load balancers turn to other servers.
func (s *Server) Drain() { s.services.Operations.Drain() }

// StopWaiting ends every long poll at once, including those that begin later.
func (s *Server) StopWaiting() { s.services.StopWaiting() }

// Close closes the database. It first records how far the database has come, so that any copy made while it was
// served is known to be stale.
func (s *Server) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), probeTimeout)
	defer cancel()
	ticked := make(chan error, 1)
	go func() { ticked <- s.tick(ctx) }()
	select {
	case err := <-ticked:
		return errors.Join(err, s.store.Close())
	case <-ctx.Done():
		// Closing would wait for the write, and a database that hangs must not keep the server from stopping.
		return ctx.Err()
	}
}
