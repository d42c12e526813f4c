package account

import (
	"cmp"
	"context"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/pool"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// WorkerTokenPrefix begins every token of a pool.
const WorkerTokenPrefix = "furrow_worker"

// authenticateWorker returns the worker whose token this is.
func (s *Tokens) authenticateWorker(ctx context.Context, secret string) (access.Caller, error) {
	t, err := usecase.ReadCommitted(ctx, s.Env, func(tx *store.Tx) (pool.Token, error) {
		return usecase.Optional(tx.PoolTokenBySecret(secret))
	})
	if err != nil || t.ID == "" {
		return access.Caller{}, cmp.Or(err, ErrWorkerToken)
	}
	return access.Caller{Kind: access.KindWorker, ID: t.ID, Name: "worker", TokenID: t.ID, Pool: t.PoolID}, nil
}

var ErrWorkerToken = fault.New(fault.Unauthenticated,
	"the worker's token is unknown, or has been revoked; make one with `furrow pool token create POOL`")
