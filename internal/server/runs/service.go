// Package runs is what people do with runs: upload code, start, read, approve and stop.
package runs

import "furrow/internal/server/usecase"

// Service starts, reads and decides on runs.
type Service struct {
	*usecase.Env
}

// New returns the service.
func New(env *usecase.Env) *Service {
	return &Service{Env: env}
}
