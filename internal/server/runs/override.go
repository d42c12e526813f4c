package runs

import (
	"context"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/run"
	"furrow/internal/server/authz"
	"furrow/internal/server/lifecycle"
	"furrow/internal/server/policies"
)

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
			r, err := policies.SettledRun(wtx, runID)
			if err != nil {
				return err
			}
			if err := r.Override(c.Name, comment, wtx.Now); err != nil {
				return err
			}
			at := r.Stage(run.PostPlan)
			if err := wtx.Audit(
				c, "run.override", "%s: %s Comment: %q", runID, at.Objections(), at.Override.Comment,
			); err != nil {
				return err
			}
			return policies.Staged(wtx, r)
		})
}
