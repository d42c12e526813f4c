package control

import (
	"context"
	"sync"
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
