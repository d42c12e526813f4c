// Package mend verifies what is stored, and mends damaged records at an admin's request.
package mend

import "furrow/internal/server/usecase"

// Service verifies and mends the store.
type Service struct {
	*usecase.Env
}

// New returns the service.
func New(env *usecase.Env) *Service {
	return &Service{Env: env}
}
