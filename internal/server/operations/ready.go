package operations

import (
	"context"
	"errors"
)

// Drain makes Ready fail from now on, so that load balancers turn to other servers.
func (s *Service) Drain() { s.draining.Store(true) }

// ErrDraining is why a server that is about to stop is not ready.
var ErrDraining = errors.New("the server is shutting down")

// Ready returns an error unless the server should be sent requests.
func (s *Service) Ready(ctx context.Context) error {
	if s.draining.Load() {
		return ErrDraining
	}
	return s.Store.Ping(ctx)
}

// ProbeWrite returns an error unless the database commits a write.
func (s *Service) ProbeWrite(ctx context.Context) error { return s.Store.ProbeWrite(ctx, s.Now()) }
