package api

import (
	"context"

	"furrow/internal/core/access"
	"furrow/internal/protocol"
	"furrow/internal/server/pools"
)

type newPool struct {
	InOrg
	Body protocol.PoolChange
}

func nativePool(p pools.Pool, err error) (protocol.Pool, error) { return p.Pool, err }

func (a api) poolRoutes() {
	route(a, "GET pools", "list-pools", "List worker pools, with their workers and queues",
		func(ctx context.Context, c access.Caller, in *InOrg) (protocol.Page[protocol.Pool], error) {
			pools, err := a.Pools.Pools(ctx, c, in.Org)
			page := protocol.Page[protocol.Pool]{Items: make([]protocol.Pool, len(pools))}
			for i, p := range pools {
				page.Items[i] = p.Pool
			}
			return page, err
		})
	route(a, "POST pools", "create-pool", "Make a worker pool",
		func(ctx context.Context, c access.Caller, in *newPool) (protocol.Pool, error) {
			return nativePool(a.Pools.CreatePool(ctx, c, in.Org, in.Body))
		})
	route(a, "GET pools/{name}", "get-pool", "Read a worker pool",
		func(ctx context.Context, c access.Caller, in *Named) (protocol.Pool, error) {
			return nativePool(a.Pools.Pool(ctx, c, in.ref()))
		})
	route(a, "PATCH pools/{name}", "update-pool", "Rename a worker pool, or change which workspaces may use it",
		func(ctx context.Context, c access.Caller, in *namedBody[protocol.PoolChange]) (protocol.Pool, error) {
			return nativePool(a.Pools.UpdatePool(ctx, c, in.ref(), in.Body))
		})
	route(a, "DELETE pools/{name}", "delete-pool", "Delete a worker pool that is not in use, and its tokens",
		func(ctx context.Context, c access.Caller, in *Named) (none, error) {
			return none{}, a.Pools.DeletePool(ctx, c, in.ref())
		})
	route(a, "GET pools/{name}/tokens", "list-pool-tokens", "List a pool's tokens",
		func(ctx context.Context, c access.Caller, in *Named) (protocol.Page[protocol.PoolToken], error) {
			tokens, err := a.Pools.PoolTokens(ctx, c, in.ref())
			return protocol.Page[protocol.PoolToken]{Items: tokens}, err
		})
	route(a, "POST pools/{name}/tokens", "create-pool-token", "Make a token that can only claim and relay a pool's jobs",
		func(ctx context.Context, c access.Caller, in *namedBody[protocol.PoolTokenRequest]) (protocol.PoolToken, error) {
			return a.Pools.CreatePoolToken(ctx, c, in.ref(), in.Body)
		})
	route(a, "DELETE pools/{name}/tokens/{id}", "revoke-pool-token", "Revoke a pool's token",
		func(ctx context.Context, c access.Caller, in *namedItem) (none, error) {
			return none{}, a.Pools.RevokePoolToken(ctx, c, in.ref(), in.ID)
		})
	route(a, "GET workers", "list-workers", "List the workers that have been heard in the last day",
		func(ctx context.Context, c access.Caller, in *InOrg) (protocol.Page[protocol.Worker], error) {
			workers, err := a.Pools.Workers(ctx, c, in.Org)
			return protocol.Page[protocol.Worker]{Items: workers}, err
		})
}
