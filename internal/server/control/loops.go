package control

import (
	"context"
	"sync"
	"time"

	"furrow/internal/server/store"
	"furrow/internal/sleep"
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
	loops.Go(func() { s.loop(ctx, "slots", s.reclaimSlots()) })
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
			sleep.For(ctx, pollEvery)
		}
		select {
		case <-wake:
		case <-time.After(wait):
		case <-ctx.Done():
		}
	}
}
