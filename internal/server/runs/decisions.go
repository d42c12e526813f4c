package runs

import (
	"context"
	"fmt"
	"slices"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/run"
	"furrow/internal/protocol"
	"furrow/internal/server/authz"
	"furrow/internal/server/lifecycle"
	"furrow/internal/server/policies"
	"furrow/internal/server/views"
)

// ActOnRun approves, discards or cancels a run.
func (s *Service) ActOnRun(ctx context.Context, c access.Caller, id string, action protocol.RunAction) error {
	found, err := s.ReadRun(ctx, c, id)
	if err != nil {
		return err
	}
	return lifecycle.Change(ctx, s.Env, c, views.RightToAct(c, found.Run, action), authz.Ref{ID: found.WorkspaceID},
		func(wtx *lifecycle.WorkspaceTx) error {
			r, err := reconciledRun(wtx, id)
			if err != nil {
				return err
			}
			// The run may have been confirmed since it was read, and stopping it then needs a greater right.
			if err := c.Require(views.RightToAct(c, r, action), wtx.Workspace.Scope()); err != nil {
				return err
			}
			if err := wtx.Audit(c, "run."+string(action), "%s", id); err != nil {
				return err
			}
			switch action {
			case protocol.Approve:
				return approve(wtx, r, c.Name)
			case protocol.Discard:
				return wtx.Discard(r, c.Name)
			case protocol.Cancel, protocol.ForceCancel:
				return wtx.Cancel(r, c.Name, action == protocol.ForceCancel)
			}
			return fault.New(fault.NotFound, "there is no action %q", action)
		})
}

func approve(wtx *lifecycle.WorkspaceTx, r *run.Run, by string) error {
	if r.Mode == run.Saved && r.Confirmable() {
		if err := wtx.Workspace.CheckApply(r.Options.Destroy); err != nil {
			return err
		}
		if err := wtx.Workspace.HeldError(); err != nil {
			return err
		}
		wtx.Workspace.ConfigVersionID = r.ConfigVersionID
	}
	return r.Confirm(by, wtx.Now)
}

// Override lets a run go on although a mandatory policy refused its plan. It approves nothing.
func (s *Service) Override(ctx context.Context, c access.Caller, runID, comment string) error {
	found, err := s.ReadRun(ctx, c, runID)
	if err != nil {
		return err
	}
	if !policies.MayOverride(c, found.Workspace.Workspace) {
		return fault.New(fault.Forbidden,
			"%s may not override policies; ask an owner of the organization, or a team with that duty, "+
				"to run `furrow override %s`",
			c.Name, runID)
	}
	return lifecycle.Change(ctx, s.Env, c, access.Read, authz.Ref{ID: found.WorkspaceID},
		func(wtx *lifecycle.WorkspaceTx) error {
			r, err := reconciledRun(wtx, runID)
			if err != nil {
				return err
			}
			if err := r.Override(c.Name, comment, wtx.Now); err != nil {
				return err
			}
			stage := r.Stage(run.PostPlan)
			err = wtx.Audit(c, "run.override", "%s: %s Comment: %q", runID, stage.Objections(), stage.Override.Comment)
			if err != nil {
				return err
			}
			return lifecycle.StagesChanged(wtx, r)
		})
}

// ForceExecute lets a run that waits for its workspace's lock go next, by ending the runs ahead of it.
// It is refused if a person has the lock, if an apply is under way, or if the workspace is held.
func (s *Service) ForceExecute(ctx context.Context, c access.Caller, id string) error {
	found, err := s.ReadRun(ctx, c, id)
	if err != nil {
		return err
	}
	return lifecycle.Change(ctx, s.Env, c, access.Admin, authz.Ref{ID: found.WorkspaceID},
		func(wtx *lifecycle.WorkspaceTx) error {
			ws, r := wtx.Workspace, wtx.OpenRun(id)
			if r == nil || !r.Waiting() {
				return fault.New(fault.Conflict, "%s is not waiting behind another run", id)
			}
			if ws.Hold != nil || ws.Lock != nil && ws.Lock.RunID == "" {
				return ws.LockedError("")
			}
			place := slices.Index(wtx.Runs, r)
			for i, other := range slices.Clone(wtx.Runs) {
				ownsLock := ws.Lock != nil && ws.Lock.RunID == other.ID
				ahead := i < place && other.NeedsLock()
				if other == r || !ownsLock && !ahead {
					continue
				}
				end := wtx.Abort
				if other.Confirmable() {
					end = wtx.Discard
				}
				if err := end(other, c.Name); err != nil {
					return err
				}
			}
			return wtx.Audit(c, "run.force-execute", "%s", id)
		})
}

// reconciledRun returns one of the workspace's runs, open or ended. It reconciles first, so that nobody decides on a
// plan which a recent change has made out of date.
func reconciledRun(wtx *lifecycle.WorkspaceTx, id string) (*run.Run, error) {
	if err := wtx.Reconcile(); err != nil {
		return nil, fmt.Errorf("reconcile the workspace: %w", err)
	}
	return wtx.Run(id)
}
