package control

import (
	"context"
	"errors"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/protocol"
	"furrow/internal/server/store"
)

// PlanDocument reads a run's plan, as protocol.PlanJSON or protocol.RenderedPlan.
func (s *Service) PlanDocument(
	ctx context.Context, c access.Caller, id string, name protocol.Artifact,
) ([]byte, error) {
	if name == protocol.RenderedPlan {
		return readRun(ctx, s, c, id, renderedPlan)
	}
	var given disclosure
	plan, err := readRun(ctx, s, c, id, func(tx *store.Tx, r Run) ([]byte, error) {
		given = disclosure{r.Workspace.Workspace, planRead, id}
		return plainPlan(tx, c, r)
	})
	if err == nil {
		s.auditDisclosure(ctx, c, given)
	}
	return plan, err
}

// renderedPlan was redacted by the runner, which could not know what would become a secret later.
func renderedPlan(tx *store.Tx, r Run) ([]byte, error) {
	plan, err := tx.Blob(artifactBlob(r.ID, protocol.RenderedPlan))
	if err != nil {
		return nil, named(err, "the plan of run %s", r.ID)
	}
	masker, err := lateMasker(tx, r.Run)
	if err != nil {
		return nil, err
	}
	return masker.Document(plan), nil
}

// plainPlan holds the state and the variables, with their secrets in clear.
func plainPlan(tx *store.Tx, c access.Caller, r Run) ([]byte, error) {
	err := c.Require(access.Write, r.Workspace.Scope())
	if err != nil {
		return nil, err
	}
	plan, err := tx.Blob(artifactBlob(r.ID, protocol.PlanJSON))
	if errors.Is(err, store.ErrNotFound) && r.Encrypted {
		return nil, fault.New(fault.Forbidden, "the state of workspace %s is encrypted, and this plan holds it in "+
			"clear, so it was dropped when run %s ended", r.Workspace.Name, r.ID)
	}
	return plan, named(err, "the plan of run %s", r.ID)
}
