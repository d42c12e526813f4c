// Package dispatch is the server's side of the worker protocol: claims, leases, uploads and results.
package dispatch

import (
	"runtime"

	"furrow/internal/server/usecase"
)

// Service hands jobs to workers, and takes what they send back.
type Service struct {
	*usecase.Env
	sightings sightings
	turns     turns
	// claiming admits a few claims at a time. When many checks fall due, every idle worker asks at once,
	// and would otherwise take the connections and the CPU that people's requests need.
	claiming chan struct{}
}

// New returns the service.
func New(env *usecase.Env) *Service {
	return &Service{Env: env, claiming: make(chan struct{}, min(max(runtime.GOMAXPROCS(0), 2), 8))}
}
