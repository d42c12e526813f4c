package control

import "context"

// MaxDeliveries is how often an event is tried.
const MaxDeliveries = maxDeliveries

// Deliver takes one step of the outbox's loop.
func (s *Service) Deliver(ctx context.Context) error { return s.deliver(ctx) }
