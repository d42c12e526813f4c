package usecase

import (
	"context"

	"furrow/internal/core/affected"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/server/store"
)

// Env is what every service works with.
type Env struct {
	Config
	Store    *store.Store
	Counters Counters
	// Diffs are the changes between the archives that were last compared.
	Diffs affected.DiffCache
	// URL is where others reach the server. It is set before the background work starts.
	URL string
	// WorkspaceRemoved is called in the transaction that removes a workspace. It lets the documents that waited for
	// the workspace go too, although lifecycle knows nothing of them.
	WorkspaceRemoved func(*store.Tx, *workspace.Workspace) error
	// AfterRunsSaved is nil except in tests. It is given a workspace that is about to be saved, and all the runs that its
	// transaction has in memory, so that a test can prove that no change to a run was left unsaved.
	AfterRunsSaved func(*store.Tx, *workspace.Workspace, []*run.Run)

	// closing ends every long poll, so that none delays a shutdown.
	closing context.Context
	close   context.CancelFunc
}

// NewEnv returns the environment of one server.
func NewEnv(st *store.Store, cfg Config) *Env {
	env := &Env{Config: cfg, Store: st, Counters: NewCounters()}
	env.closing, env.close = context.WithCancel(context.Background())
	return env
}
