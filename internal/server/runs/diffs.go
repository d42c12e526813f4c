package runs

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/mask"
	"furrow/internal/core/run"
	"furrow/internal/protocol"
	"furrow/internal/server/authz"
	"furrow/internal/server/blob"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
	"furrow/internal/server/views"
	"furrow/internal/terraform/planjson"
)

// ChangeDiff reads one of a run's changes with its whole diff, secrets hidden. With outside, it reads what changed
// at the address without the engine. The change has no diff if retention has left only its summary.
func (s *Service) ChangeDiff(
	ctx context.Context, c access.Caller, runID, address string, outside bool,
) (run.Change, error) {
	return views.ReadRun(ctx, s.Env, c, runID, func(tx *store.Tx, r views.Run) (run.Change, error) {
		changes, asides, err := views.ShownChanges(tx, r.Run)
		if err != nil {
			return run.Change{}, err
		}
		kept, ok := run.FindChange(slices.Concat(changes, asides), address, outside)
		if !ok {
			return run.Change{}, fault.New(fault.NotFound, "the plan does not change %s", address)
		}
		whole := kept
		switch {
		case kept.OmittedLines > 0:
			whole, err = unabridged(tx, runID, kept)
		case len(kept.Diff) == 0 && !outside:
			whole, err = drawFromPlan(tx, runID, address)
		}
		if fault.Is(err, fault.NotFound) {
			return kept, nil
		}
		if err != nil {
			return run.Change{}, err
		}
		masker, err := views.LateMasker(tx, r.Run)
		return whole.Masked(masker), err
	})
}

// unabridged returns a change with the lines that were left out of its stored summary.
func unabridged(tx *store.Tx, runID string, kept run.Change) (run.Change, error) {
	encoded, err := tx.Blob(blob.Artifact(runID, protocol.WholeDiff))
	if err != nil {
		return kept, authz.NameNotFound(err, "the diff of run %s", runID)
	}
	var all []run.Change
	if err := json.Unmarshal(encoded, &all); err != nil {
		return kept, fmt.Errorf("read the diff of run %s: %w", runID, err)
	}
	if whole, ok := run.FindChange(all, kept.Address, kept.Action.Outside()); ok {
		return whole, nil
	}
	return kept, nil
}

// drawFromPlan draws a change that was stored without a diff, as those of the first release were.
func drawFromPlan(tx *store.Tx, runID, address string) (run.Change, error) {
	rendered, err := usecase.Optional(tx.Blob(blob.Artifact(runID, protocol.RenderedPlan)))
	if err != nil {
		return run.Change{}, err
	}
	if rendered != nil {
		return planjson.Detail(rendered, address, nil)
	}
	// The plain plan holds secrets in clear, so it is of no use without the inputs that name them.
	in, err := blob.RunInputs(runID).Get(tx)
	if err != nil {
		return run.Change{}, authz.NameNotFound(err, "the plan of run %s", runID)
	}
	plain, err := tx.Blob(blob.Artifact(runID, protocol.PlanJSON))
	if err != nil {
		return run.Change{}, authz.NameNotFound(err, "the plan of run %s", runID)
	}
	return planjson.Detail(plain, address, mask.New(slices.Concat(in.Secrets, in.FormerSecrets)))
}
