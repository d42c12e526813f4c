package retention

import (
	"context"
	"fmt"
	"slices"
	"time"

	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/blob"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// pruneRuns calls prune for each run that ended longer ago than keep, and that still has the part.
func (p *Pruner) pruneRuns(
	ctx context.Context, part store.RunPart, keep time.Duration, prune func(*store.Tx, *run.Run) error,
) (pruned int, err error) {
	cutoff := p.Now().Add(-keep)
	for after := ""; ; {
		old, next, err := p.oldRuns(ctx, part, after, cutoff)
		if err != nil || next == "" {
			return pruned, err
		}
		after = next
		// No lock is taken, since an ended run that is not needed never becomes needed again.
		err = p.Store.Update(ctx, func(tx *store.Tx) error {
			for _, r := range old {
				needed, err := isNeeded(tx, r)
				if err != nil {
					return err
				}
				if needed {
					continue
				}
				if err := prune(tx, r); err != nil {
					return fmt.Errorf("prune run %s: %w", r.ID, err)
				}
				if err := tx.MarkPruned(r.ID, part); err != nil {
					return fmt.Errorf("mark run %s as pruned: %w", r.ID, err)
				}
				tx.OnCommit(func() { pruned++ })
			}
			return nil
		})
		if err != nil {
			return pruned, err
		}
	}
}

// oldRuns reads a page of the ended runs that still have the part, and returns those that ended by cutoff.
// The page after it begins after next, which is empty once no runs are left.
func (p *Pruner) oldRuns(
	ctx context.Context, part store.RunPart, after string, cutoff time.Time,
) (old []*run.Run, next string, err error) {
	old, err = usecase.View(ctx, p.Env, func(tx *store.Tx) ([]*run.Run, error) {
		page, err := tx.UnprunedRuns(part, after, usecase.PageSize)
		if err != nil {
			return nil, fmt.Errorf("list the runs to prune: %w", err)
		}
		if len(page) > 0 {
			next = page[len(page)-1].ID
		}
		return slices.DeleteFunc(page, func(r *run.Run) bool {
			// A damaged run is kept, since nobody knows when it ended.
			return tx.Damage(r.ID) != nil || r.Timeline[len(r.Timeline)-1].At.After(cutoff)
		}), nil
	})
	return old, next, err
}

// isNeeded reports whether an ended run must be kept whatever its age.
func isNeeded(tx *store.Tx, r *run.Run) (bool, error) {
	ws, err := tx.Workspace(r.WorkspaceID)
	if store.IsDamage(err) {
		// A damaged workspace may need any of its runs.
		return true, nil
	}
	if err != nil {
		return false, fmt.Errorf("read the workspace of run %s: %w", r.ID, err)
	}
	hasJob, err := tx.HasJob(r.ID)
	if err != nil {
		return false, fmt.Errorf("look for the job of run %s: %w", r.ID, err)
	}
	return hasJob || slices.Contains(neededRuns(ws), r.ID), nil
}

// neededRuns returns the IDs of the runs that a workspace still refers to: a destroy, a check or a hold reads them, or
// the status shows them.
func neededRuns(ws *workspace.Workspace) []string {
	if ws.Removed {
		return nil
	}
	ids := []string{ws.AttemptedRunID, ws.ObservedRunID, ws.LatestRunID, ws.CurrentRunID}
	ids = append(ids, ws.Checks.Traces()...)
	if ws.Applied != nil {
		ids = append(ids, ws.Applied.RunID)
	}
	if ws.LastAttempt != nil {
		ids = append(ids, ws.LastAttempt.RunID)
	}
	if ws.Hold != nil {
		ids = append(ids, ws.Hold.RunID)
	}
	return ids
}

// deleteLogs leaves a line in place of each log, so that nobody thinks that the log was lost.
func (p *Pruner) deleteLogs(tx *store.Tx, r *run.Run) error {
	note := fmt.Appendf(nil, "This log was deleted on %s, as the server's --retain-logs says.\n",
		p.Now().UTC().Format(time.DateOnly))
	for _, phase := range []run.Phase{run.PlanPhase, run.ApplyPhase} {
		size, err := tx.LogSize(r.ID, phase)
		if err != nil {
			return fmt.Errorf("measure the log: %w", err)
		}
		if size == 0 {
			continue
		}
		if err := tx.DeleteLog(r.ID, phase); err != nil {
			return fmt.Errorf("delete the log: %w", err)
		}
		if err := tx.AppendLog(r.ID, phase, note); err != nil {
			return fmt.Errorf("note that the log was deleted: %w", err)
		}
	}
	return nil
}

// deletePlan deletes a run's plans and diffs, and leaves the summary of its changes.
func deletePlan(tx *store.Tx, r *run.Run) error {
	if err := deleteDiffs(tx, r.ID); err != nil {
		return err
	}
	for _, name := range []protocol.Artifact{protocol.PlanJSON, protocol.RenderedPlan} {
		if err := tx.DeleteBlob(blob.Artifact(r.ID, name)); err != nil {
			return fmt.Errorf("delete the %s: %w", name, err)
		}
	}
	return nil
}

func deleteDiffs(tx *store.Tx, runID string) error {
	changes, asides, err := blob.ReadChanges(tx, runID)
	if err != nil || len(changes)+len(asides) == 0 {
		return err
	}
	if err := blob.SaveChanges(tx, runID, run.WithoutDiffs(changes), run.WithoutDiffs(asides)); err != nil {
		return err
	}
	return tx.DeleteBlob(blob.Artifact(runID, protocol.WholeDiff))
}
