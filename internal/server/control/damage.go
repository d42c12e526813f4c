package control

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"furrow/internal/core/access"
	"furrow/internal/core/reconcile"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/server/store"
)

// This file keeps the work that meets a damaged record from spreading beyond the workspace that needs it.

// damageRetry is how long work that has met damage waits before it looks again.
const damageRetry = time.Minute

// stopForDamage has a workspace say what is damaged, and its dependents wait.
func (s *Service) stopForDamage(tx *store.Tx, id string, damage error) error {
	ws, err := tx.LockWorkspaceOrPlaceholder(id)
	if err != nil {
		return fmt.Errorf("lock workspace %s: %w", id, err)
	}
	if ws.Removed {
		return tx.Postpone(id, time.Time{})
	}
	if found, ok := errors.AsType[*store.DamageError](damage); ok {
		damage = found
	}
	unreadable := tx.Damage(id) != nil
	isNews := unreadable || ws.Status.Reason != workspace.ReasonDamaged
	if unreadable {
		err = tx.MarkDamaged(ws)
	} else {
		ws.StopForDamage(damage, s.Now())
		ws.DueAt = s.Now().Add(damageRetry)
		err = tx.SaveWorkspace(ws)
	}
	if err != nil || !isNews {
		return err
	}
	s.Log.Warn("a workspace is stopped by damage", "workspace", ws.Name, "error", damage)
	return tx.Invalidate(ws.OrgID, store.Link{Kind: store.ToWorkspace, Name: ws.Name}, s.Now())
}

// parkJob sets aside a job that damage keeps from being ended. A fetch is dropped: its users find the damage themselves.
func (s *Service) parkJob(ctx context.Context, job *store.Job, damage error) error {
	return s.store.Update(ctx, func(tx *store.Tx) error {
		if job.WorkspaceID == "" {
			return errors.Join(tx.DeleteJob(job.ID), tx.ScheduleSource(job.SubjectID, s.Now()))
		}
		if err := s.stopForDamage(tx, job.WorkspaceID, damage); err != nil {
			return err
		}
		return tx.ParkJob(job.ID, s.Now())
	})
}

// withoutInputs is with, for a workspace whose inputs or runs may be damaged. It reads no inputs and starts nothing,
// leaves out the runs that cannot be read, and has the workspace reconciled afterwards.
func (s *Service) withoutInputs(tx *store.Tx, ws *workspace.Workspace, fn func(*unit) error) error {
	runs, err := tx.OpenRunsOrPlaceholders(ws.ID)
	if err != nil {
		return fmt.Errorf("read the open runs: %w", err)
	}
	runs = slices.DeleteFunc(runs, func(r *run.Run) bool { return tx.Damage(r.ID) != nil })
	facts := reconcile.Facts{Workspace: ws, Runs: runs, FullPlanInterval: s.FullPlanInterval}
	u := &unit{s: s, tx: tx, ws: ws, Keeper: reconcile.Keeper{Facts: facts, Now: s.Now()}}
	u.remember()
	if err := fn(u); err != nil {
		return err
	}
	for _, t := range u.tracked {
		if err := u.saveRun(t.run, &t.stored); err != nil {
			return fmt.Errorf("save run %s: %w", t.run.ID, err)
		}
	}
	if err := errors.Join(u.saveReplay(), u.queueEvents()); err != nil {
		return err
	}
	ws.Stale, ws.DueAt = !ws.Removed, u.Now
	if err := tx.SaveWorkspace(ws); err != nil {
		return err
	}
	return tx.Invalidate(ws.OrgID, store.Link{Kind: store.ToWorkspace, Name: ws.Name}, u.Now)
}

// despiteDamage is with, for a change that must be made even if the workspace's inputs are damaged.
func (s *Service) despiteDamage(tx *store.Tx, ws *workspace.Workspace, fn func(*unit) error) error {
	damage, err := tx.Contain(func() error { return s.with(tx, ws, fn) })
	if damage == nil || err != nil {
		return err
	}
	// The first try may have changed the copy in memory.
	ws, err = tx.Workspace(ws.ID)
	if err != nil {
		return err
	}
	return s.withoutInputs(tx, ws, fn)
}

// readListed is read, but gives fn the placeholder of a damaged workspace, as a list would have it.
func readListed[T any](
	ctx context.Context, s *Service, c access.Caller, ref Ref, fn func(*store.Tx, *workspace.Workspace) (T, error),
) (T, error) {
	return view(ctx, s, func(tx *store.Tx) (none T, err error) {
		ws, err := ref.findFor(tx, c, access.Read, tx.WorkspaceOrPlaceholder)
		if err != nil {
			return none, err
		}
		return fn(tx, ws)
	})
}

// firstDamage returns the damage of the first of the workspaces that is a placeholder, or nil.
func firstDamage(tx *store.Tx, workspaces []*workspace.Workspace) error {
	for _, ws := range workspaces {
		if damage := tx.Damage(ws.ID); damage != nil {
			// Its name is left out, since it may be hidden from those who are told.
			return &store.DamageError{Label: ws.ID}
		}
	}
	return nil
}

// unlessDamage returns nil for damage, and any other error as it is.
func unlessDamage(err error) error {
	if store.IsDamage(err) {
		return nil
	}
	return err
}

// mustExist turns the absence of a record that another refers to into damage. To a stock CLI, "not found" means
// that there is no state.
func mustExist(err error, label string) error {
	if errors.Is(err, store.ErrNotFound) {
		return &store.DamageError{Label: label}
	}
	return err
}
