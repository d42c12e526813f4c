package workspaces

import (
	"context"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/ident"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/authz"
	"furrow/internal/server/lifecycle"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
	"furrow/internal/server/views"
)

// RequestRun asks for a run of a declared workspace's newest code, under its approval and policies.
// The run starts once the source has been fetched, and the workspace's status.request follows it.
func (s *Service) RequestRun(
	ctx context.Context, c access.Caller, ref authz.Ref, options protocol.RunOptions,
) (protocol.Workspace, error) {
	changed, err := s.changeWorkspace(ctx, c, access.Write, ref, func(wtx *lifecycle.WorkspaceTx) error {
		ws := wtx.Workspace
		if err := checkRunnable(ws); err != nil {
			return err
		}
		ws.Request = &workspace.RunRequest{
			ID: ident.New("request"), Options: run.Options{Upgrade: options.Upgrade}, By: c.Name, ByID: c.ID,
		}
		ws.FailedScript = nil
		ws.FetchAfter = wtx.Now.UTC()
		if options.Upgrade {
			return wtx.Audit(c, "workspace.run", "with --upgrade")
		}
		return wtx.Audit(c, "workspace.run", "")
	})
	if err != nil {
		return protocol.Workspace{}, err
	}
	return usecase.View(ctx, s.Env, func(tx *store.Tx) (protocol.Workspace, error) {
		return views.DescribeWorkspace(s.Env, tx, c, changed.Workspace)
	})
}

// checkRunnable also refuses a workspace that only a person can set going again, since the run would start much later.
func checkRunnable(ws *workspace.Workspace) error {
	if err := ws.CheckRunRequest(); err != nil {
		return err
	}
	switch {
	case ws.Hold != nil:
		return ws.HeldError()
	case ws.Halted():
		return fault.New(fault.Conflict, "workspace %s cannot run. %s", ws.Name, ws.PauseAdvice())
	case ws.StateDamaged():
		return fault.New(fault.Conflict, "workspace %s cannot run. %s", ws.Name, ws.StateDamageAdvice())
	}
	return nil
}
