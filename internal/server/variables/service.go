// Package variables keeps the variables of workspaces, and variable sets.
package variables

import "furrow/internal/server/usecase"

// Service reads and changes variables and variable sets.
type Service struct {
	*usecase.Env
}

// New returns the service.
func New(env *usecase.Env) *Service {
	return &Service{Env: env}
}
