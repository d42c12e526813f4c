// Package outbox sends messages that a transaction has queued, and retries those that fail.
package outbox

import "furrow/internal/server/usecase"

// Service offers the use cases of this package.
type Service struct {
	*usecase.Env
}

// New returns the service.
func New(env *usecase.Env) *Service {
	return &Service{Env: env}
}
