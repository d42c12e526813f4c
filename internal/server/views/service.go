// Package views describes workspaces, runs and the fleet to people. It writes nothing.
package views

import "furrow/internal/server/usecase"

// Service answers the reads of the pages and the APIs.
type Service struct {
	*usecase.Env
}

// New returns the service.
func New(env *usecase.Env) *Service {
	return &Service{Env: env}
}
