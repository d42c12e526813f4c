// Package pools keeps worker pools and their tokens.
package pools

import "furrow/internal/server/usecase"

// Service reads and changes pools and their tokens, and lists their workers.
type Service struct {
	*usecase.Env
}

// New returns the service.
func New(env *usecase.Env) *Service {
	return &Service{Env: env}
}
