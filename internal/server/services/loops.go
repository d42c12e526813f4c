package services

import (
	"context"
	"sync"
	"time"

	"furrow/internal/server/blob"
	"furrow/internal/server/dispatch"
	"furrow/internal/server/store"
	"furrow/internal/server/trees"
	"furrow/internal/server/usecase"
)

// Run does the background work until ctx ends. Any number of servers may do it at once:
// each step locks what it changes, and checks that it is still due.
func (all *All) Run(ctx context.Context) {
	var loops sync.WaitGroup
	everySecond := func(step func(context.Context) error) func(context.Context) (time.Duration, error) {
		return func(ctx context.Context) (time.Duration, error) { return usecase.PollEvery, step(ctx) }
	}
	loops.Go(func() { all.Loop(ctx, store.TopicDue, all.Lifecycle.ReconcileDue) })
	loops.Go(func() { all.Loop(ctx, store.TopicSources, everySecond(all.Dispatch.QueueFetches)) })
	loops.Go(func() { all.Loop(ctx, store.TopicRepositories, everySecond(all.Repositories.FollowDue)) })
	loops.Go(func() { all.Loop(ctx, store.TopicPreviews, everySecond(all.Previews.AdvanceDue)) })
	loops.Go(func() { all.Loop(ctx, store.TopicOutbox, everySecond(all.Outbox.Deliver)) })
	loops.Go(func() { all.PullRequests.Run(ctx) })
	loops.Go(func() { all.Policies.CallTasksLoop(ctx) })
	loops.Go(func() { all.Loop(ctx, "leases", everySecond(dispatch.NewLeaseWatcher(all.Dispatch).Step)) })
	loops.Go(func() { all.Loop(ctx, "slots", dispatch.NewSlotReclaimer(all.Dispatch).Step) })
	sweep := func(ctx context.Context) (time.Duration, error) { return blob.Sweep(ctx, all.Env) }
	loops.Go(func() { all.Loop(ctx, "uploads", sweep) })
	sweepObjects := func(ctx context.Context) (time.Duration, error) { return trees.SweepIfDue(ctx, all.Env) }
	loops.Go(func() { all.Loop(ctx, "objects", sweepObjects) })
	loops.Go(func() { all.Store.Relay(ctx, all.Log) })
	if all.Retention != (usecase.Retention{}) {
		loops.Go(func() { all.Loop(ctx, "retention", all.Pruner.Retain) })
	}
	loops.Wait()
}
