package pools

import (
	"context"
	"fmt"
	"slices"

	"furrow/internal/core/access"
	"furrow/internal/core/pool"
	"furrow/internal/protocol"
	"furrow/internal/server/authz"
	"furrow/internal/server/inputs"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// Workers lists the workers of an organization's pools, and for a site admin those of the default pool.
func (s *Service) Workers(ctx context.Context, c access.Caller, orgName string) ([]protocol.Worker, error) {
	return authz.ReadOrg(ctx, s.Env, c, orgName, func(tx *store.Tx, orgID string) ([]protocol.Worker, error) {
		pools, err := tx.Pools(orgID)
		if err != nil {
			return nil, fmt.Errorf("read the pools: %w", err)
		}
		if c.Can(access.SiteAdmin, access.Scope{}) {
			pools = slices.Insert(pools, 0, inputs.DefaultPool())
		}
		listed := []protocol.Worker{}
		for _, p := range pools {
			workers, err := tx.Workers(p.ID, s.LeaseTime)
			if err != nil {
				return nil, fmt.Errorf("read the workers: %w", err)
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
func measurePool(env *usecase.Env, tx *store.Tx, p *protocol.Pool) error {
	workers, err := tx.Workers(p.ID, env.LeaseTime)
	if err != nil {
		return fmt.Errorf("read the workers: %w", err)
	}
	for _, w := range workers {
		switch {
		case !w.Live(env.Now()):
		case w.Protocol < protocol.WorkerProtocol:
			p.Outdated++
		default:
			p.Workers++
			p.Slots += w.Slots
			p.Busy += w.Busy
		}
	}
	queue, err := tx.Queue(p.ID)
	if err != nil {
		return fmt.Errorf("measure the queue: %w", err)
	}
	p.Queued = queue.Jobs
	p.QueuedSince = queue.Since
	return nil
}

// QueueDepths measures the queue and the workers of every pool. The default pool comes first, and has no organization.
func QueueDepths(env *usecase.Env, tx *store.Tx) ([]Pool, error) {
	pools, err := tx.AllPools()
	if err != nil {
		return nil, fmt.Errorf("read the pools: %w", err)
	}
	var measured []Pool
	for _, p := range append([]*pool.Pool{inputs.DefaultPool()}, pools...) {
		org, err := usecase.Optional(tx.Organization(p.OrgID))
		if err != nil {
			return nil, fmt.Errorf("read the organization: %w", err)
		}
		m := Pool{Pool: protocol.Pool{ID: p.ID, Name: p.Name}, Org: org.Name}
		if err := measurePool(env, tx, &m.Pool); err != nil {
			return nil, err
		}
		measured = append(measured, m)
	}
	return measured, nil
}
