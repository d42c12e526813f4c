// Package policies keeps policies and run tasks, and calls the tasks.
package policies

import "furrow/internal/server/usecase"

// Service offers the use cases of this package.
type Service struct {
	*usecase.Env
}

// New returns the service.
func New(env *usecase.Env) *Service {
	return &Service{Env: env}
}
