package runs

import (
	"context"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/authz"
	"furrow/internal/server/lifecycle"
	"furrow/internal/server/views"
)

// Plannable reports whether the workspace has a configuration that Plan could use.
func Plannable(ws *workspace.Workspace) bool {
	return ws.Deletion == nil && !ws.Local() && (ws.Spec.Declared() || ws.ConfigVersionID != "")
}

// Plan queues a speculative plan of what the workspace has now: its spec, or else the latest
// configuration that was uploaded to be applied.
func (s *Service) Plan(ctx context.Context, c access.Caller, ref authz.Ref) (described protocol.Run, err error) {
	err = lifecycle.Change(ctx, s.Env, c, access.Plan, ref, func(wtx *lifecycle.WorkspaceTx) error {
		r, err := startPlan(wtx, lifecycle.ByCaller(c))
		if err != nil {
			return err
		}
		described = views.DescribeRun(r, wtx.Workspace)
		return wtx.Audit(c, "run.create", "%s", r.ID)
	})
	return described, err
}

func startPlan(wtx *lifecycle.WorkspaceTx, by lifecycle.Starter) (*run.Run, error) {
	ws := wtx.Workspace
	switch {
	case ws.Deletion != nil:
		return nil, fault.New(fault.Conflict, "workspace %s is being deleted", ws.Name)
	case !Plannable(ws):
		if err := ws.LocalError(); err != nil {
			return nil, err
		}
		return nil, fault.New(fault.Conflict, "workspace %s has no configuration yet; apply one from tofu or terraform first",
			ws.Name)
	case !ws.Spec.Declared():
		return wtx.StartRun(by, lifecycle.UploadRun{RunRequest: lifecycle.RunRequest{PlanOnly: true}})
	}
	return wtx.StartRun(by, lifecycle.SpecPlan{})
}
