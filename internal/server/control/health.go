package control

import (
	"context"
	"strings"
	"time"

	"furrow/internal/buildinfo"
	"furrow/internal/core/access"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/store"
)

// Health says how the whole installation stands, for the metrics and for `furrow doctor`.
func (s *Service) Health(ctx context.Context, c access.Caller) (protocol.Health, error) {
	if err := c.Require(access.Manage, access.Scope{}); err != nil {
		return protocol.Health{}, err
	}
	return view(ctx, s, func(tx *store.Tx) (protocol.Health, error) {
		h := protocol.Health{Version: buildinfo.Version(), Time: s.Now().UTC(), Database: s.store.Kind()}
		for _, measure := range []func(*store.Tx, *protocol.Health) error{measureStorage, measureWorkspaces, s.measureQueues} {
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
		return err
	}
	restored, err := optional(tx.Restoration())
	h.Keys, h.RestoredFrom = keys.IDs(), restored.TakenAt
	return err
}

func measureWorkspaces(tx *store.Tx, h *protocol.Health) (err error) {
	if h.Workspaces, err = tx.CountByPhase(); err != nil {
		return err
	}
	if held := string(workspace.Held); h.Workspaces[held] > 0 {
		if h.Held, err = tx.SomeInPhase(held, 10); err != nil {
			return err
		}
	}
	due, err := tx.NextDue()
	if due.Before(h.Time) {
		h.OverdueFrom = due
	}
	return err
}

func (s *Service) measureQueues(tx *store.Tx, h *protocol.Health) (err error) {
	if h.Jobs, err = tx.CountJobs(); err != nil {
		return err
	}
	if h.Undelivered, err = tx.CountGivenUp(); err != nil {
		return err
	}
	pools, err := s.queueDepths(tx)
	if err != nil {
		return err
	}
	for _, p := range pools {
		full, err := s.fullDisks(tx, p.ID)
		if err != nil {
			return err
		}
		h.Pools = append(h.Pools, protocol.PoolHealth{Organization: p.Org, Pool: p.Pool, FullDisks: full})
	}
	return nil
}

// fullDiskLife is how long a worker's report of a full disk counts. The worker repeats it every second.
const fullDiskLife = 4 * time.Second

// ReportFullDisk records that a worker takes no jobs for want of room.
func (s *Service) ReportFullDisk(ctx context.Context, c access.Caller, report protocol.FullDiskReport) error {
	if err := c.Require(access.Work, access.Scope{}); err != nil {
		return err
	}
	if err := checkWorkerText("a worker's name", report.Worker); err != nil {
		return err
	}
	now := s.Now()
	return s.store.Update(ctx, func(tx *store.Tx) error {
		return tx.ReportFullDisk(c.Pool, report.Worker, now, now.Add(-fullDiskLife))
	})
}

// fullDisks names the workers of a pool that have no room for a job.
func (s *Service) fullDisks(tx *store.Tx, poolID string) ([]string, error) {
	return tx.FullDisks(poolID, s.Now().Add(-fullDiskLife))
}

// explainFullDisks adds those workers to the message of a workspace that waits for their pool, and reports whether there are any.
func (s *Service) explainFullDisks(tx *store.Tx, poolID string, message *string) (bool, error) {
	full, err := s.fullDisks(tx, poolID)
	if len(full) > 0 {
		*message += " The disk of worker " + strings.Join(full, ", ") + " is full, so it takes no jobs until there is room."
	}
	return len(full) > 0, err
}

// ProbeWrite returns an error unless the database commits a write.
func (s *Service) ProbeWrite(ctx context.Context) error { return s.store.ProbeWrite(ctx, s.Now()) }
