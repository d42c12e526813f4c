package control

import (
	"context"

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
	for _, p := range pools {
		h.Pools = append(h.Pools, protocol.PoolHealth{Organization: p.Org, Pool: p.Pool})
	}
	return err
}

// ProbeWrite returns an error unless the database commits a write.
func (s *Service) ProbeWrite(ctx context.Context) error { return s.store.ProbeWrite(ctx, s.Now()) }
