package services

import (
	"context"
	"sync"
	"time"
)

// Deliver takes one step of the outbox's loop.
func (all *All) Deliver(ctx context.Context) error { return all.Outbox.Deliver(ctx) }

// ExpireLeases requeues the jobs of silent workers, or holds their workspaces.
func (all *All) ExpireLeases(ctx context.Context) error {
	return all.Dispatch.ExpireLeases(ctx, func() bool { return true })
}

// CallTasks sends the requests of run tasks that are due, and gives up the tasks whose time is over.
func (all *All) CallTasks(ctx context.Context) error {
	var calls sync.WaitGroup
	defer calls.Wait()
	return all.Policies.StartCalls(ctx, &calls)
}

// ReclaimSlots ends deserted runs and preempts plans, as a server does that has listened since the given time.
func (all *All) ReclaimSlots(ctx context.Context, listeningSince time.Time) error {
	if err := all.Dispatch.EndDeserted(ctx, listeningSince); err != nil {
		return err
	}
	return all.Dispatch.PreemptPlans(ctx)
}
