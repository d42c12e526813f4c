package workspaces

import (
	"context"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/server/authz"
	"furrow/internal/server/lifecycle"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
	"furrow/internal/server/views"
)

// Workspace reads a workspace.
func (s *Service) Workspace(ctx context.Context, c access.Caller, ref authz.Ref) (views.Workspace, error) {
	return usecase.View(ctx, s.Env, func(tx *store.Tx) (views.Workspace, error) {
		ws, err := ref.FindFor(tx, c, access.ReadOutputs, tx.Workspace)
		if fault.Is(err, fault.NotFound) && c.Kind == access.KindRun && ref.ID == "" {
			if _, err := authz.OrgFor(tx, c, access.DiscoverOrg, ref.Org); err != nil {
				return views.Workspace{}, err
			}
			err = authz.NotShared(tx, c, ref.Name)
		}
		if err != nil {
			return views.Workspace{}, err
		}
		return views.WithOrg(tx, ws)
	})
}

// changeWorkspace is lifecycle.Change for the use cases that return the workspace.
func (s *Service) changeWorkspace(
	ctx context.Context, c access.Caller, right access.Right, ref authz.Ref, fn func(*lifecycle.WorkspaceTx) error,
) (changed views.Workspace, err error) {
	err = lifecycle.Change(ctx, s.Env, c, right, ref, func(wtx *lifecycle.WorkspaceTx) error {
		changed, err = views.WithOrg(wtx.Tx, wtx.Workspace)
		if err != nil {
			return err
		}
		return fn(wtx)
	})
	return changed, err
}
