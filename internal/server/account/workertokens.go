package account

import (
	"context"
	"fmt"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/pool"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// WorkerTokenPrefix begins every token of a pool.
const WorkerTokenPrefix = "furrow_worker"

// ErrWorkerToken refuses a worker's token that no pool has.
var ErrWorkerToken = fault.New(fault.Unauthenticated,
	"the worker's token is unknown, or has been revoked; make one with `furrow pool token create POOL`")

var embeddedWorker = access.Caller{Kind: access.KindWorker, ID: "worker", Name: "worker"}

// LocalWorkerToken returns a worker's token that this process accepts for as long as it runs.
func (s *Tokens) LocalWorkerToken() string { return s.localToken }

// authenticateWorker returns the worker whose token this is.
func (s *Tokens) authenticateWorker(ctx context.Context, secret string) (access.Caller, error) {
	t, err := usecase.ReadCommitted(ctx, s.Env, func(tx *store.Tx) (pool.Token, error) {
		return usecase.Optional(tx.PoolTokenBySecret(secret))
	})
	if err != nil {
		return access.Caller{}, fmt.Errorf("look up the worker's token: %w", err)
	}
	if t.ID == "" {
		return access.Caller{}, ErrWorkerToken
	}
	return access.Caller{Kind: access.KindWorker, ID: t.ID, Name: "worker", TokenID: t.ID, Pool: t.PoolID}, nil
}
