package control

import (
	"cmp"
	"context"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
)

// Plannable reports whether the workspace has a configuration that Plan could use.
func Plannable(ws *workspace.Workspace) bool {
	return ws.Deletion == nil && !ws.Local() && (ws.Spec.Declared() || ws.ConfigVersionID != "")
}

// Plan queues a speculative plan of what the workspace has now: its spec, or else the latest
// configuration that was uploaded to be applied.
func (s *Service) Plan(ctx context.Context, c access.Caller, ref Ref) (described protocol.Run, err error) {
	err = s.change(ctx, c, access.Plan, ref, func(u *unit) error {
		r, err := u.preview(c.Name)
		if err != nil {
			return err
		}
		r.CreatorID = c.ID
		described = describeRun(r, u.ws)
		return u.audit(c, "run.create", "%s", r.ID)
	})
	return described, err
}

func (u *unit) preview(by string) (*run.Run, error) {
	ws := u.ws
	switch {
	case ws.Deletion != nil:
		return nil, fault.New(fault.Conflict, "workspace %s is being deleted", ws.Name)
	case !Plannable(ws):
		return nil, cmp.Or(ws.LocalError(), fault.New(fault.Conflict, "workspace %s has no configuration yet; apply one from tofu or terraform first", ws.Name))
	case !ws.Spec.Declared():
		return u.createRun(RunRequest{PlanOnly: true}, by)
	}
	if err := u.settle(); err != nil {
		return nil, err
	}
	if u.Obstacle != nil {
		return nil, fault.New(fault.Conflict, "workspace %s cannot be planned. %s", ws.Name, u.Obstacle.Message)
	}
	r := &run.Run{Origin: run.FromAPI, Operation: run.OpDeploy, Mode: run.Speculative}
	return r, u.addRun(r, u.desired, by)
}
