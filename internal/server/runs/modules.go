package runs

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/authz"
	"furrow/internal/server/store"
	"furrow/internal/server/views"
)

// Module reads the workspace of a module.
func (s *Service) Module(
	ctx context.Context, c access.Caller, orgName string, m workspace.RegistryModule,
) (views.Workspace, error) {
	ws, err := authz.ReadWorkspace(ctx, s.Env, c, authz.Ref{Org: orgName, Name: m.Workspace()}, views.WithOrg)
	if fault.Is(err, fault.NotFound) || err == nil && (ws.TestedModule == nil || *ws.TestedModule != m) {
		err = fault.New(fault.NotFound, "module %s not found; make it with `furrow module create %[1]s`", m)
	}
	return ws, err
}

// Modules lists the modules that the caller may read.
func (s *Service) Modules(ctx context.Context, c access.Caller, orgName string) ([]protocol.Module, error) {
	return authz.ReadOrg(ctx, s.Env, c, orgName, func(tx *store.Tx, orgID string) ([]protocol.Module, error) {
		names, err := tx.WorkspaceNames(c.Readable(orgID))
		if err != nil {
			return nil, fmt.Errorf("list the workspaces: %w", err)
		}
		names = slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, workspace.ModulePrefix) })
		found, err := tx.WorkspacesNamed(orgID, names)
		if err != nil {
			return nil, fmt.Errorf("read the modules' workspaces: %w", err)
		}
		modules := []protocol.Module{}
		for _, ws := range found {
			if ws.TestedModule != nil {
				modules = append(modules, protocol.Module{RegistryModule: *ws.TestedModule, Workspace: ws.Name})
			}
		}
		return modules, nil
	})
}
