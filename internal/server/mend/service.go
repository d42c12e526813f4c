// Package mend verifies what is stored, and mends damaged records at an admin's request.
package mend

import "furrow/internal/server/usecase"

// Service offers the use cases of this package.
type Service struct {
	*usecase.Env
}

// New returns the service.
func New(env *usecase.Env) *Service {
	return &Service{Env: env}
}
