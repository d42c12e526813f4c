package runs

import (
	"context"
	"errors"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/protocol"
	"furrow/internal/server/authz"
	"furrow/internal/server/blob"
	"furrow/internal/server/store"
	"furrow/internal/server/views"
)

// PlanDocument reads a run's plan, as protocol.PlanJSON or protocol.RenderedPlan.
func (s *Service) PlanDocument(
	ctx context.Context, c access.Caller, id string, name protocol.Artifact,
) ([]byte, error) {
	if name == protocol.RenderedPlan {
		return views.ReadRun(ctx, s.Env, c, id, renderedPlan)
	}
	var given authz.Disclosure
	plan, err := views.ReadRun(ctx, s.Env, c, id, func(tx *store.Tx, r views.Run) ([]byte, error) {
		given = authz.Disclosure{Of: r.Workspace.Workspace, Action: authz.PlanRead, Detail: id}
		return plainPlan(tx, c, r)
	})
	if err == nil {
		authz.AuditDisclosure(ctx, s.Env, c, given)
	}
	return plan, err
}

// renderedPlan reads the plan that the runner redacted, and masks the values that have become secrets since.
func renderedPlan(tx *store.Tx, r views.Run) ([]byte, error) {
	plan, err := tx.Blob(blob.Artifact(r.ID, protocol.RenderedPlan))
	if err != nil {
		return nil, authz.NameNotFound(err, "the plan of run %s", r.ID)
	}
	masker, err := views.LateMasker(tx, r.Run)
	if err != nil {
		return nil, err
	}
	return masker.Document(plan), nil
}

// plainPlan reads the plan's JSON. That needs the right to write, since it has the state and the variables in clear.
func plainPlan(tx *store.Tx, c access.Caller, r views.Run) ([]byte, error) {
	err := c.Require(access.Write, r.Workspace.Scope())
	if err != nil {
		return nil, err
	}
	plan, err := tx.Blob(blob.Artifact(r.ID, protocol.PlanJSON))
	if errors.Is(err, store.ErrNotFound) && r.Encrypted {
		return nil, fault.New(fault.Forbidden, "the state of workspace %s is encrypted, and this plan holds it in "+
			"clear, so it was dropped when run %s ended", r.Workspace.Name, r.ID)
	}
	return plan, authz.NameNotFound(err, "the plan of run %s", r.ID)
}
