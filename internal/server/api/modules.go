package api

import (
	"context"

	"furrow/internal/core/access"
	"furrow/internal/protocol"
)

type newModule struct {
	InOrg
	Body protocol.NewModule
}

func (a api) moduleRoutes() {
	route(a, "GET modules", "list-modules", "List the modules whose tests can be run",
		func(ctx context.Context, c access.Caller, in *InOrg) (protocol.Page[protocol.Module], error) {
			all, err := a.Runs.Modules(ctx, c, in.Org)
			return protocol.Page[protocol.Module]{Items: all}, err
		})
	route(a, "POST modules", "create-module", "Make a module, and the workspace for its tests",
		func(ctx context.Context, c access.Caller, in *newModule) (protocol.Module, error) {
			_, err := a.Workspaces.CreateModule(ctx, c, in.Org, in.Body)
			return protocol.Module{RegistryModule: in.Body.RegistryModule, Workspace: in.Body.Workspace()}, err
		})
}
