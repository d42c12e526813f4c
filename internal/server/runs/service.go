// Package runs holds what people do with runs: upload code, start, read, approve and stop.
package runs

import "furrow/internal/server/usecase"

// Service offers the use cases of this package.
type Service struct {
	*usecase.Env
}

// New returns the service.
func New(env *usecase.Env) *Service {
	return &Service{Env: env}
}
