// Package states reads, writes, shares and moves state.
package states

import "furrow/internal/server/usecase"

// Service reads, writes, shares and moves states.
type Service struct {
	*usecase.Env
}

// New returns the service.
func New(env *usecase.Env) *Service {
	return &Service{Env: env}
}
