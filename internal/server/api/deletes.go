package api

import (
	"context"

	"furrow/internal/core/access"
	"furrow/internal/protocol"
)

type deletePlanBody struct {
	Named
	Body protocol.DeletePlanRequest
}

func (a api) deleteRoutes() {
	route(a, "POST workspaces/{name}/delete-plans", "plan-delete",
		"Say what deleting a workspace would do, and start a speculative plan of its destroy",
		func(ctx context.Context, c access.Caller, in *deletePlanBody) (protocol.DeletePlan, error) {
			return a.Documents.PlanDelete(ctx, c, in.ref(), in.Body)
		})
	for _, kind := range []protocol.Kind{protocol.KindWorkspace, protocol.KindStack} {
		route(
			a, "POST "+kind.Collection()+"/{name}/cancel-delete", "cancel-delete-"+kind.Noun(),
			"Call off the delete of a "+kind.Noun(),
			func(ctx context.Context, c access.Caller, in *Named) (protocol.CancelDeleteResponse, error) {
				return a.Documents.CancelDelete(ctx, c, in.Org, kind, in.Name)
			},
		)
	}
}
