package control

import (
	"context"
	"errors"
	"sync"
	"time"

	"furrow/internal/server/store"
)

// Run does the background work until ctx ends. Any number of servers may do it at once:
// each step locks what it changes, and checks that it is still due.
func (s *Service) Run(ctx context.Context) {
	var loops sync.WaitGroup
	everySecond := func(step func(context.Context) error) func(context.Context) (time.Duration, error) {
		return func(ctx context.Context) (time.Duration, error) { return pollEvery, step(ctx) }
	}
	loops.Go(func() { s.loop(ctx, store.TopicDue, s.ReconcileDue) })
	loops.Go(func() { s.loop(ctx, store.TopicSources, everySecond(s.queueFetches)) })
	loops.Go(func() { s.loop(ctx, store.TopicOutbox, everySecond(s.deliver)) })
	loops.Go(func() { s.callTasksLoop(ctx) })
	loops.Go(func() { s.loop(ctx, "leases", everySecond(s.watchLeases())) })
	loops.Go(func() { s.store.Relay(ctx, s.Log) })
	if s.Retention != (Retention{}) {
		loops.Go(func() { s.loop(ctx, "retention", s.retain) })
	}
	loops.Wait()
}

// loop repeats a step after the pause that it asks for, or sooner on a commit to the topic.
func (s *Service) loop(ctx context.Context, topic string, step func(context.Context) (time.Duration, error)) {
	wake, stop := s.store.Watch(topic)
	defer stop()
	for ctx.Err() == nil {
		wait, err := step(ctx)
		if err != nil && ctx.Err() == nil {
			s.Log.Error("background work failed", "work", topic, "error", err)
			pause(ctx, pollEvery)
		}
		select {
		case <-wake:
		case <-time.After(wait):
		case <-ctx.Done():
		}
	}
}

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}

// ReconcileDue reconciles some of the workspaces that are due, and returns how soon to call it again.
func (s *Service) ReconcileDue(ctx context.Context) (time.Duration, error) {
	ids, err := view(ctx, s, func(tx *store.Tx) ([]string, error) { return tx.DueWorkspaces(s.Now(), pageSize) })
	errs := []error{err}
	for _, id := range ids {
		if err := s.reconcile(ctx, id); err != nil {
			// One workspace's trouble must not keep it at the head of the line.
			errs = append(errs, err, s.store.Update(ctx, func(tx *store.Tx) error { return tx.Postpone(id, s.Now().Add(time.Minute)) }))
		}
	}
	next, err := view(ctx, s, (*store.Tx).NextDue)
	wait := pollEvery
	if !next.IsZero() {
		wait = min(wait, next.Sub(s.Now()))
	}
	return wait, errors.Join(append(errs, err)...)
}

func (s *Service) reconcile(ctx context.Context, id string) error {
	return s.store.Update(ctx, func(tx *store.Tx) error {
		ws, err := tx.LockWorkspace(id)
		if err != nil || ws.DueAt.IsZero() || ws.DueAt.After(s.Now()) {
			return err
		}
		if ws.Removed {
			return tx.Postpone(id, time.Time{})
		}
		return s.with(tx, ws, nil)
	})
}
