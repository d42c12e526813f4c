// Package operations serves those who run the server: readiness, health, backups and restores.
package operations

import (
	"sync/atomic"

	"furrow/internal/server/usecase"
)

// Service reports on the server's health, makes backups, and handles the pause after a restore.
type Service struct {
	*usecase.Env
	draining atomic.Bool
}

// New returns the service.
func New(env *usecase.Env) *Service {
	return &Service{Env: env}
}
