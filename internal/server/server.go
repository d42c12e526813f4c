// Package server puts the store, the use cases and the HTTP faces together.
package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"furrow/internal/server/httpx"
	"furrow/internal/server/notifier"
	"furrow/internal/server/services"
	"furrow/internal/server/sso"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
	"furrow/internal/server/workerapi"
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
	// WorkRoot is that of the embedded worker, whose disks /readyz then checks. It is empty if there is none.
	WorkRoot string
	Log      *slog.Logger
}

// Server is an open database and the handler that serves it.
type Server struct {
	*services.All
	Handler http.Handler
	mux     *httpx.Mux
	store   *store.Store
	storage Storage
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
	service := services.New(st, usecase.Config{
		LeaseTime:        cfg.LeaseTime,
		PollInterval:     cfg.PollInterval,
		FullPlanInterval: cfg.FullPlanInterval,
		MaxUpload:        cfg.MaxUpload,
		Notifier:         notifier.New(cfg.PrivateNotifications),
		Log:              cfg.Log,
		Now:              time.Now,
		Retention:        cfg.Retention,
		SessionLife:      cfg.SessionLife,
	})
	if takenAt, err := service.Operations.PauseIfRestored(ctx); err != nil {
		return nil, errors.Join(err, st.Close())
	} else if !takenAt.IsZero() {
		cfg.Log.Warn("restored from a backup, so workspaces are paused; check their state, then run `furrow resume --all`",
			"taken", takenAt)
	}
	mux := httpx.NewMux()
	return &Server{
		All:     service,
		Handler: newHandler(mux, service, cfg),
		mux:     mux,
		store:   st,
		storage: cfg.Storage,
		bound:   binding{Identity: identity},
	}, nil
}

// Close records how far the database has come, so that any copy made while it was served is known as stale, and closes
// it.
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
