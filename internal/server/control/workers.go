package control

import (
	"cmp"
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
		s.since, s.seen = now, map[pool.Worker]bool{}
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
	if err := cmp.Or(checkWorkerText("a worker's name", req.Worker), checkWorkerText("a worker's version", req.Version)); err != nil {
		return err
	}
	w := pool.Worker{PoolID: c.Pool, Name: req.Worker, Version: req.Version, TokenID: c.TokenID, Slots: max(req.Slots, 0), Protocol: req.Protocol}
	if !s.sightings.fresh(w, s.Now()) {
		return nil
	}
	w.SeenAt = s.Now()
	return s.store.Update(ctx, func(tx *store.Tx) error { return tx.SeeWorker(w) })
}

// Leave takes a worker that has stopped off the registry, so that nobody counts on it until its silence tells.
func (s *Service) Leave(ctx context.Context, c access.Caller, farewell protocol.Farewell) error {
	if err := cmp.Or(c.Require(access.Work, access.Scope{}), checkWorkerText("a worker's name", farewell.Worker)); err != nil {
		return err
	}
	s.sightings.forget()
	return s.store.Update(ctx, func(tx *store.Tx) error { return tx.ForgetWorker(c.Pool, farewell.Worker) })
}

// Workers lists the workers of an organization's pools, and for a site admin those of the default pool.
func (s *Service) Workers(ctx context.Context, c access.Caller, orgName string) ([]protocol.Worker, error) {
	return readOrg(ctx, s, c, orgName, func(tx *store.Tx, orgID string) ([]protocol.Worker, error) {
		pools, err := visiblePools(tx, c, orgID)
		if err != nil {
			return nil, err
		}
		listed := []protocol.Worker{}
		for _, p := range pools {
			workers, err := tx.Workers(p.ID, s.LeaseTime)
			if err != nil {
				return nil, err
			}
			for _, w := range workers {
				listed = append(listed, protocol.Worker{
					Name: w.Name, Pool: p.Name, Version: w.Version, Slots: w.Slots, Busy: w.Busy, LastSeen: w.SeenAt,
					Live: w.Live(s.Now()), Outdated: w.Protocol < protocol.WorkerProtocol,
				})
			}
		}
		return listed, nil
	})
}

// measurePool fills in a pool's workers and queue.
func (s *Service) measurePool(tx *store.Tx, p *protocol.Pool) error {
	workers, err := tx.Workers(p.ID, s.LeaseTime)
	if err != nil {
		return err
	}
	for _, w := range workers {
		switch {
		case !w.Live(s.Now()):
		case w.Protocol < protocol.WorkerProtocol:
			p.Outdated++
		default:
			p.Workers, p.Slots, p.Busy = p.Workers+1, p.Slots+w.Slots, p.Busy+w.Busy
		}
	}
	queue, err := tx.Queue(p.ID)
	p.Queued, p.QueuedSince = queue.Jobs, queue.Since
	return err
}

// queueDepths measures the queue and the workers of every pool. The default pool comes first, and has no organization.
func (s *Service) queueDepths(tx *store.Tx) ([]Pool, error) {
	pools, err := tx.AllPools()
	if err != nil {
		return nil, err
	}
	var measured []Pool
	for _, p := range append([]*pool.Pool{defaultPool()}, pools...) {
		org, err := optional(tx.Organization(p.OrgID))
		m := Pool{Pool: protocol.Pool{ID: p.ID, Name: p.Name}, Org: org.Name}
		if err := cmp.Or(err, s.measurePool(tx, &m.Pool)); err != nil {
			return nil, err
		}
		measured = append(measured, m)
	}
	return measured, nil
}
