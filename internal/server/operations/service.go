// Package operations serves those who run the server: readiness, health, backups and restores.
package operations

import (
	"sync/atomic"

	"furrow/internal/server/usecase"
)

// Service offers the use cases of this package.
type Service struct {
	*usecase.Env
	draining atomic.Bool
}

// New returns the service.
func New(env *usecase.Env) *Service {
	return &Service{Env: env}
}
