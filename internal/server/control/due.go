package control

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"furrow/internal/core/workspace"
	"furrow/internal/server/store"
)

const (
	// dueBatch is how many timers one transaction serves.
	dueBatch = 50
	// gatherTime lets timers gather while they come thick and fast.
	gatherTime = 200 * time.Millisecond
)

// ReconcileDue reconciles some of the workspaces that are due, and returns how soon to call it again.
func (s *Service) ReconcileDue(ctx context.Context) (time.Duration, error) {
	var current, others []string
	now := s.Now()
	errs := []error{s.store.Glance(ctx, func(tx *store.Tx) (err error) {
		current, others, err = tx.DueWorkspaces(now, pageSize)
		return err
	})}
	served, failed := s.serveTimers(ctx, current)
	// Changes spread from these to others, so each gets a transaction that holds no needless lock.
	for _, id := range slices.Concat(others, failed) {
		if err := s.reconcile(ctx, id); err != nil {
			// One workspace's trouble must not keep it at the head of the line.
			errs = append(errs, err, s.store.Update(ctx, func(tx *store.Tx) error { return tx.Postpone(id, s.Now().Add(time.Minute)) }))
		}
	}
	next, err := glance(ctx, s, (*store.Tx).NextDue)
	wait := pollEvery
	if !next.IsZero() {
		wait = min(wait, next.Sub(s.Now()))
	}
	// What was passed over is locked, perhaps for long. If others are serving it, they make room soon.
	if stuck := served == 0 && len(failed) == 0; len(current) > 0 && len(others) == 0 && (stuck || next.After(now)) {
		wait = max(wait, gatherTime)
	}
	return wait, errors.Join(append(errs, err)...)
}

// serveTimers reconciles current workspaces in batches, side by side. It passes over those that are
// locked, so servers share the work. It returns the workspaces of the batches that failed.
func (s *Service) serveTimers(ctx context.Context, ids []string) (served int, failed []string) {
	var mu sync.Mutex
	var batches sync.WaitGroup
	for batch := range slices.Chunk(ids, dueBatch) {
		batches.Go(func() {
			var due []*workspace.Workspace
			err := s.store.Update(ctx, func(tx *store.Tx) (err error) {
				due, err = tx.LockDue(batch, s.Now())
				for i := 0; err == nil && i < len(due); i++ {
					err = s.reconcileLocked(tx, due[i])
				}
				return err
			})
			mu.Lock()
			defer mu.Unlock()
			if served += len(due); err != nil {
				failed = append(failed, batch...)
			}
		})
	}
	batches.Wait()
	return served, failed
}

func (s *Service) reconcile(ctx context.Context, id string) error {
	return s.store.Update(ctx, func(tx *store.Tx) error {
		ws, err := tx.LockWorkspace(id)
		if err != nil || ws.DueAt.IsZero() || ws.DueAt.After(s.Now()) {
			return err
		}
		return s.reconcileLocked(tx, ws)
	})
}

func (s *Service) reconcileLocked(tx *store.Tx, ws *workspace.Workspace) error {
	if ws.Removed {
		return tx.Postpone(ws.ID, time.Time{})
	}
	return s.with(tx, ws, nil)
}
