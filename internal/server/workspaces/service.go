// Package workspaces holds what people do with one workspace: settings, tags, locks, pauses and checks.
package workspaces

import "furrow/internal/server/usecase"

// Service creates, changes, locks and checks single workspaces.
type Service struct {
	*usecase.Env
}

// New returns the service.
func New(env *usecase.Env) *Service {
	return &Service{Env: env}
}
