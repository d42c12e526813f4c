package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"furrow/internal/core/workspace"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

const (
	// dueBatch is how many timers one transaction serves.
	dueBatch = 50
	// gatherTime is the pause in which timers gather for the next batch. A longer pause makes bursts that delay requests.
	gatherTime = 40 * time.Millisecond
)

// Service reconciles the workspaces that come due with no request to do it: their timers, and what others made stale.
type Service struct {
	*usecase.Env
}

// New returns the service.
func New(env *usecase.Env) *Service {
	return &Service{Env: env}
}

// ReconcileDue reconciles some of the workspaces that are due, and returns how soon to call it again.
func (s *Service) ReconcileDue(ctx context.Context) (time.Duration, error) {
	var current, others []string
	now := s.Now()
	errs := []error{s.Store.ReadCommitted(ctx, func(tx *store.Tx) (err error) {
		current, others, err = tx.DueWorkspaces(now, usecase.PageSize)
		return err
	})}
	served, left := s.serveTimers(ctx, current)
	// Changes spread from these to others, so each gets a transaction of its own, with no needless lock.
	for _, id := range slices.Concat(others, left) {
		err := s.reconcile(ctx, id)
		if store.IsDamage(err) {
			damage := err
			err = s.Store.Update(ctx, func(tx *store.Tx) error { return StopForDamage(s.Env, tx, id, damage) })
		}
		if err != nil {
			// One workspace's trouble must not keep it at the head of the line.
			errs = append(errs, err, s.Store.Update(ctx, func(tx *store.Tx) error {
				return tx.Postpone(id, s.Now().Add(time.Minute))
			}))
		}
	}
	next, err := usecase.ReadCommitted(ctx, s.Env, (*store.Tx).NextDue)
	wait := usecase.PollEvery
	if !next.IsZero() {
		wait = min(wait, next.Sub(s.Now()))
	}
	// If nothing could be served, every due workspace is locked by another transaction. Asking again at once would spin.
	stuck := served == 0 && len(left) == 0
	if len(current) > 0 && len(others) == 0 && (stuck || next.After(now)) {
		wait = max(wait, gatherTime)
	}
	return wait, errors.Join(append(errs, err)...)
}

// serveTimers reconciles current workspaces in batches, side by side. It passes over those that are
// locked, so servers share the work. It returns those that are left to be reconciled one by one.
func (s *Service) serveTimers(ctx context.Context, ids []string) (served int, left []string) {
	var mu sync.Mutex
	var batches sync.WaitGroup
	for batch := range slices.Chunk(ids, dueBatch) {
		batches.Go(func() {
			var locked int
			var rest []string
			err := s.Store.Update(ctx, func(tx *store.Tx) (err error) {
				locked, rest, err = s.serveBatch(tx, batch)
				return err
			})
			if err != nil {
				rest = batch
			}
			mu.Lock()
			defer mu.Unlock()
			served += locked
			left = append(left, rest...)
		})
	}
	batches.Wait()
	return served, left
}

// serveBatch stops at a workspace that is no longer current, which may have made the rest stale since they were read.
func (s *Service) serveBatch(tx *store.Tx, ids []string) (locked int, rest []string, err error) {
	due, err := tx.LockDue(ids, s.Now())
	if err != nil {
		return 0, nil, fmt.Errorf("lock the due workspaces: %w", err)
	}
	for i, ws := range due {
		if err := s.reconcileLocked(tx, ws); err != nil {
			return len(due), nil, err
		}
		if !ws.Current {
			for _, other := range due[i+1:] {
				rest = append(rest, other.ID)
			}
			break
		}
	}
	return len(due), rest, nil
}

func (s *Service) reconcile(ctx context.Context, id string) error {
	return s.Store.Update(ctx, func(tx *store.Tx) error {
		ws, err := tx.LockWorkspace(id)
		if err != nil {
			return fmt.Errorf("lock workspace %s: %w", id, err)
		}
		if ws.DueAt.IsZero() || ws.DueAt.After(s.Now()) {
			return nil
		}
		return s.reconcileLocked(tx, ws)
	})
}

func (s *Service) reconcileLocked(tx *store.Tx, ws *workspace.Workspace) error {
	if damage := tx.Damage(ws.ID); damage != nil {
		return damage
	}
	if ws.Removed {
		return tx.Postpone(ws.ID, time.Time{})
	}
	return WithLockedWorkspace(s.Env, tx, ws, nil)
}
