// Package retention deletes runs, states and archives that have outlived their time.
package retention

import "furrow/internal/server/usecase"

// Pruner deletes what the server's retention settings no longer keep.
type Pruner struct {
	*usecase.Env
}

// NewPruner returns the service.
func NewPruner(env *usecase.Env) *Pruner {
	return &Pruner{Env: env}
}
