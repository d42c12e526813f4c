// Package lifecycle locks a workspace, decides what it does next, and commits the result. It is the only writer of
// workspaces and runs.
package lifecycle

import "furrow/internal/server/usecase"

// Service offers the use cases of this package.
type Service struct {
	*usecase.Env
}

// New returns the service.
func New(env *usecase.Env) *Service {
	return &Service{Env: env}
}
