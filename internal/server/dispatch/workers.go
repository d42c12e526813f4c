package dispatch

import (
	"context"
	"sync"
	"time"

	"furrow/internal/core/access"
	"furrow/internal/core/pool"
	"furrow/internal/protocol"
	"furrow/internal/server/store"
)

// sightings are the workers that this server has recorded lately, so that most claims write nothing about them.
type sightings struct {
	mu    sync.Mutex
	since time.Time
	seen  map[pool.Worker]bool
}

// fresh reports whether the worker is yet to be recorded in this period of pool.SeenEvery.
func (s *sightings) fresh(w pool.Worker, now time.Time) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.seen == nil || now.Sub(s.since).Abs() >= pool.SeenEvery {
		s.since = now
		s.seen = map[pool.Worker]bool{}
	}
	known := s.seen[w]
	s.seen[w] = true
	return !known
}

// forget has each worker's next claim recorded, so that one which is restarted shows at once.
func (s *sightings) forget() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.seen = nil
}

// seeWorker keeps the registry of workers.
func (s *Service) seeWorker(ctx context.Context, c access.Caller, req protocol.ClaimRequest) error {
	if err := pool.CheckText("a worker's name", req.Worker); err != nil {
		return err
	}
	if err := pool.CheckText("a worker's version", req.Version); err != nil {
		return err
	}
	w := pool.Worker{
		PoolID:   c.Pool,
		Name:     req.Worker,
		Version:  req.Version,
		TokenID:  c.TokenID,
		Slots:    max(req.Slots, 0),
		Protocol: req.Protocol,
	}
	if !s.sightings.fresh(w, s.Now()) {
		return nil
	}
	w.SeenAt = s.Now()
	return s.Store.Update(ctx, func(tx *store.Tx) error { return tx.SeeWorker(w) })
}

// Leave takes a worker that has stopped off the registry, so that nobody counts on it until its silence tells.
func (s *Service) Leave(ctx context.Context, c access.Caller, farewell protocol.Farewell) error {
	if err := c.Require(access.Work, access.Scope{}); err != nil {
		return err
	}
	if err := pool.CheckText("a worker's name", farewell.Worker); err != nil {
		return err
	}
	s.sightings.forget()
	return s.Store.Update(ctx, func(tx *store.Tx) error { return tx.ForgetWorker(c.Pool, farewell.Worker) })
}
