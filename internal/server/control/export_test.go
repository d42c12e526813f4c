package control

import (
	"context"
	"sync"
	"time"
)

// MaxDeliveries is how often an event is tried.
const MaxDeliveries = maxDeliveries

// Deliver takes one step of the outbox's loop.
func (s *Service) Deliver(ctx context.Context) error { return s.deliver(ctx) }

// ExpireLeases requeues the jobs of silent workers, or holds their workspaces.
func (s *Service) ExpireLeases(ctx context.Context) error {
	return s.expireLeases(ctx, func() bool { return true })
}

// CallTasks sends the requests of run tasks that are due, and gives up the tasks whose time is over.
func (s *Service) CallTasks(ctx context.Context) error {
	var calls sync.WaitGroup
	defer calls.Wait()
	return s.startCalls(ctx, &calls)
}

// ReclaimSlots ends deserted runs and preempts plans, as a server does that has listened since the given time.
func (s *Service) ReclaimSlots(ctx context.Context, listeningSince time.Time) error {
	if err := s.endDeserted(ctx, listeningSince); err != nil {
		return err
	}
	return s.preemptPlans(ctx)
}
