package retention

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"furrow/internal/core/run"
	"furrow/internal/core/state"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/blob"
	"furrow/internal/server/inputs"
	"furrow/internal/server/runs"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// keptStateVersions is how many of a workspace's newest versions are kept whatever their age.
const keptStateVersions = 10

// Pruned counts what retention has deleted.
type Pruned struct {
	Logs, Plans, States, Archives int
}

// Retain prunes when that is due and no other server has begun to.
func (s *Pruner) Retain(ctx context.Context) (time.Duration, error) {
	every := s.Retention.Interval()
	wait := min(every, 10*time.Minute)
	var mine bool
	err := s.Store.Update(ctx, func(tx *store.Tx) error {
		// What a restored server holds may be the only record of what there was.
		restored, err := usecase.Optional(tx.Restoration())
		if err == nil && restored.TakenAt.IsZero() {
			mine, err = tx.TakeChore("retention", s.Now(), every)
		}
		return err
	})
	if err != nil || !mine {
		return wait, err
	}
	pruned, err := s.Prune(ctx)
	if pruned != (Pruned{}) {
		s.Log.Info(
			"old history deleted", "logs", pruned.Logs, "plans", pruned.Plans, "states", pruned.States, "archives",
			pruned.Archives,
		)
	}
	return wait, err
}

// Prune deletes the history that is past its retention.
func (s *Pruner) Prune(ctx context.Context) (Pruned, error) {
	var pruned Pruned
	var errs [4]error
	if keep := s.Retention.Logs; keep > 0 {
		pruned.Logs, errs[0] = s.pruneRuns(ctx, store.RunLogs, keep, s.deleteLogs)
	}
	if keep := s.Retention.Plans; keep > 0 {
		pruned.Plans, errs[1] = s.pruneRuns(ctx, store.RunPlan, keep, deletePlan)
	}
	if keep := s.Retention.States; keep > 0 {
		pruned.States, errs[2] = s.pruneStates(ctx, s.Now().Add(-keep))
	}
	if keep := s.Retention.Archives; keep > 0 {
		pruned.Archives, errs[3] = s.pruneArchives(ctx, s.Now().Add(-keep))
	}
	return pruned, errors.Join(errs[:]...)
}

// neededRuns are those that a destroy, a check or a hold goes back to, and those that the status points to.
func neededRuns(ws *workspace.Workspace) []string {
	if ws.Removed {
		return nil
	}
	ids := append([]string{ws.AttemptedRunID, ws.LatestRunID, ws.CurrentRunID}, ws.Checks.Traces()...)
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

func (s *Pruner) pruneRuns(
	ctx context.Context, part store.RunPart, keep time.Duration, prune func(*store.Tx, *run.Run) error,
) (pruned int, err error) {
	cutoff := s.Now().Add(-keep)
	for after := ""; ; {
		var next string
		runs, err := usecase.View(ctx, s.Env, func(tx *store.Tx) ([]*run.Run, error) {
			page, err := tx.UnprunedRuns(part, after, usecase.PageSize)
			if len(page) > 0 {
				next = page[len(page)-1].ID
			}
			// When a damaged run ended is not known.
			return slices.DeleteFunc(page, func(r *run.Run) bool { return tx.Damage(r.ID) != nil }), err
		})
		if err != nil || next == "" {
			return pruned, err
		}
		after = next
		runs = slices.DeleteFunc(runs, func(r *run.Run) bool { return r.Timeline[len(r.Timeline)-1].At.After(cutoff) })
		// An ended run that is not needed never becomes so, and needs no lock.
		err = s.Store.Update(ctx, func(tx *store.Tx) error {
			for _, r := range runs {
				ws, err := tx.Workspace(r.WorkspaceID)
				if store.IsDamage(err) {
					// It may need any of its runs.
					continue
				}
				if err != nil {
					return err
				}
				if awaited, err := tx.HasJob(r.ID); err != nil {
					return err
				} else if awaited || slices.Contains(neededRuns(ws), r.ID) {
					continue
				}
				if err := errors.Join(prune(tx, r), tx.MarkPruned(r.ID, part)); err != nil {
					return err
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

// deleteLogs leaves a line in place of each log, so that nobody takes it for lost.
func (s *Pruner) deleteLogs(tx *store.Tx, r *run.Run) error {
	note := fmt.Appendf(nil, "This log was deleted on %s, as the server's --retain-logs says.\n",
		s.Now().UTC().Format(time.DateOnly))
	for _, phase := range []run.Phase{run.PlanPhase, run.ApplyPhase} {
		size, err := tx.LogSize(r.ID, phase)
		if err == nil && size > 0 {
			err = errors.Join(tx.DeleteLog(r.ID, phase), tx.AppendLog(r.ID, phase, note))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func deletePlan(tx *store.Tx, r *run.Run) error {
	if err := runs.DeleteDiffs(tx, r.ID); err != nil {
		return err
	}
	return errors.Join(
		tx.DeleteBlob(blob.Artifact(r.ID, protocol.PlanJSON)),
		tx.DeleteBlob(blob.Artifact(r.ID, protocol.RenderedPlan)),
	)
}

func (s *Pruner) pruneStates(ctx context.Context, cutoff time.Time) (pruned int, err error) {
	for after := ""; ; {
		ids, err := usecase.View(ctx, s.Env, func(tx *store.Tx) ([]string, error) {
			return tx.WorkspacesWithHistory(keptStateVersions, after, usecase.PageSize)
		})
		if err != nil || len(ids) == 0 {
			return pruned, err
		}
		for _, after = range ids {
			err := s.Store.Update(ctx, func(tx *store.Tx) error {
				old, err := outlivedVersions(tx, after, cutoff)
				for _, v := range old {
					err = errors.Join(err, tx.DeleteStateVersion(v.ID))
				}
				tx.OnCommit(func() { pruned += len(old) })
				return err
			})
			// A workspace with damage keeps all its history, which may be its way out.
			if usecase.UnlessDamage(err) != nil {
				return pruned, err
			}
		}
	}
}

// outlivedVersions locks a workspace, and returns some of the state versions that were replaced before cutoff.
func outlivedVersions(tx *store.Tx, workspaceID string, cutoff time.Time) ([]*state.Version, error) {
	const most = 10_000
	ws, err := tx.LockWorkspace(workspaceID)
	if err != nil || ws.Hold != nil {
		return nil, err
	}
	open, err := tx.OpenRuns(ws.ID)
	if err != nil {
		return nil, err
	}
	total, err := tx.CountStateVersions(ws.ID)
	if err != nil {
		return nil, err
	}
	versions, err := tx.StateVersions(ws.ID, store.Window{Offset: max(keptStateVersions-1, total-most), Limit: most})
	if err != nil {
		return nil, err
	}
	for _, v := range versions {
		if damage := tx.Damage(v.ID); damage != nil {
			return nil, damage
		}
	}
	var old []*state.Version
	for i := 1; i < len(versions); i++ {
		v, replacedAt := versions[i], versions[i-1].CreatedAt
		inUse := v.ID == ws.State.VersionID || slices.ContainsFunc(open, func(r *run.Run) bool {
			return r.StateVersionID == v.ID
		})
		// One that never became current may be the only record of a resource.
		if !inUse && !v.SetAside && replacedAt.Before(cutoff) {
			old = append(old, v)
		}
	}
	if len(old) == 0 || ws.State.VersionID == "" {
		return old, nil
	}
	return old, checkCurrentState(tx, ws)
}

// checkCurrentState returns an error unless the workspace's current state can be read.
func checkCurrentState(tx *store.Tx, ws *workspace.Workspace) error {
	if _, err := inputs.CurrentVersion(tx, ws); err != nil {
		return err
	}
	file := blob.State(ws.State.VersionID)
	_, err := tx.Blob(file)
	return usecase.MustExist(err, file.Label())
}
