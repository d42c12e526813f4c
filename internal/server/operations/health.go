package operations

import (
	"context"
	"fmt"

	"furrow/internal/buildinfo"
	"furrow/internal/core/access"
	"furrow/internal/core/pool"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/pools"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
	"furrow/internal/server/views"
)

// Health says how the whole installation stands, for the metrics and for `furrow doctor`.
func (s *Service) Health(ctx context.Context, c access.Caller) (protocol.Health, error) {
	if err := c.Require(access.SiteAdmin, access.Scope{}); err != nil {
		return protocol.Health{}, err
	}
	return usecase.View(ctx, s.Env, func(tx *store.Tx) (protocol.Health, error) {
		h := protocol.Health{Version: buildinfo.Version(), Time: s.Now().UTC(), Database: s.Store.Kind()}
		for _, measure := range []func(*store.Tx, *protocol.Health) error{
			measureStorage, measureWorkspaces, s.measureQueues,
		} {
			if err := measure(tx, &h); err != nil {
				return h, err
			}
		}
		return h, nil
	})
}

func measureStorage(tx *store.Tx, h *protocol.Health) error {
	keys, err := tx.KeyUse()
	if err != nil {
		return fmt.Errorf("read the keys in use: %w", err)
	}
	restored, err := usecase.Optional(tx.Restoration())
	h.Keys = keys.IDs()
	h.RestoredFrom = restored.TakenAt
	return err
}

func measureWorkspaces(tx *store.Tx, h *protocol.Health) (err error) {
	h.Workspaces, err = tx.CountByPhase()
	if err != nil {
		return fmt.Errorf("count the workspaces: %w", err)
	}
	if held := string(workspace.Held); h.Workspaces[held] > 0 {
		h.Held, err = tx.SomeInPhase(held, 10)
		if err != nil {
			return fmt.Errorf("list the held workspaces: %w", err)
		}
	}
	due, err := tx.NextDue()
	if due.Before(h.Time) {
		h.OverdueFrom = due
	}
	return err
}

func (s *Service) measureQueues(tx *store.Tx, h *protocol.Health) (err error) {
	h.Jobs, err = tx.CountJobs()
	if err != nil {
		return fmt.Errorf("count the jobs: %w", err)
	}
	h.Undelivered, err = tx.CountGivenUp()
	if err != nil {
		return fmt.Errorf("count the undelivered notifications: %w", err)
	}
	pools, err := pools.QueueDepths(s.Env, tx)
	if err != nil {
		return fmt.Errorf("measure the queues: %w", err)
	}
	for _, p := range pools {
		full, err := views.FullDisks(s.Env, tx, p.ID)
		if err != nil {
			return fmt.Errorf("read the full disks: %w", err)
		}
		h.Pools = append(h.Pools, protocol.PoolHealth{Organization: p.Org, Pool: p.Pool, FullDisks: full})
	}
	return nil
}

// ReportFullDisk records that a worker takes no jobs for want of room.
func (s *Service) ReportFullDisk(ctx context.Context, c access.Caller, report protocol.FullDiskReport) error {
	if err := c.Require(access.Work, access.Scope{}); err != nil {
		return err
	}
	if err := pool.CheckText("a worker's name", report.Worker); err != nil {
		return err
	}
	now := s.Now()
	return s.Store.Update(ctx, func(tx *store.Tx) error {
		return tx.ReportFullDisk(c.Pool, report.Worker, now, now.Add(-views.FullDiskLife))
	})
}
