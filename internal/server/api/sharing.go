package api

import (
	"context"

	"furrow/internal/core/access"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/authz"
	"furrow/internal/server/states"
)

func (a api) sharingRoutes() {
	route(a, "GET workspaces/{name}/state/sharing", "get-state-sharing", "Read whose runs may read a workspace's state",
		func(ctx context.Context, c access.Caller, in *Named) (workspace.Sharing, error) {
			return a.States.Sharing(ctx, c, in.ref())
		})
	route(a, "POST workspaces/{name}/state/sharing", "share-state", "Change whose runs may read a workspace's state",
		func(ctx context.Context, c access.Caller, in *namedBody[protocol.ShareRequest]) (workspace.Sharing, error) {
			refs := func(names []string) (all []authz.Ref) {
				for _, name := range names {
					all = append(all, authz.Ref{Org: in.Org, Name: name})
				}
				return all
			}
			return a.States.Share(ctx, c, in.ref(), states.SharingChange{
				Audience: in.Body.With,
				Clear:    in.Body.Clear,
				Add:      refs(in.Body.Add),
				Remove:   refs(in.Body.Remove),
			})
		})
}
