package dispatch

import (
	"context"

	"furrow/internal/core/access"
	"furrow/internal/core/pool"
	"furrow/internal/protocol"
	"furrow/internal/server/store"
)

// seeWorker records the sender of a claim in the registry of workers.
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

// Leave takes a worker that has stopped off the registry, at once.
// Otherwise its slots would count as free until it had been silent for long enough.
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
