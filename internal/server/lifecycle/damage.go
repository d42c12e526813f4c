package lifecycle

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"furrow/internal/core/reconcile"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// StopForDamage has a workspace say what is damaged, and its dependents wait.
func StopForDamage(env *usecase.Env, tx *store.Tx, id string, damage error) error {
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
		ws.StopForDamage(damage, env.Now())
		ws.DueAt = env.Now().Add(usecase.DamageRetry)
		err = tx.SaveWorkspace(ws)
	}
	if err != nil || !isNews {
		return err
	}
	env.Log.Warn("a workspace is stopped by damage", "workspace", ws.Name, "error", damage)
	return tx.Invalidate(ws.OrgID, store.Link{Kind: store.ToWorkspace, Name: ws.Name}, env.Now())
}

// WithoutInputs is with, for a workspace whose inputs or runs may be damaged. It reads no inputs and starts nothing,
// leaves out the runs that cannot be read, and has the workspace reconciled afterwards.
func WithoutInputs(env *usecase.Env, tx *store.Tx, ws *workspace.Workspace, fn func(*WorkspaceTx) error) error {
	runs, err := tx.OpenRunsOrPlaceholders(ws.ID)
	if err != nil {
		return fmt.Errorf("read the open runs: %w", err)
	}
	runs = slices.DeleteFunc(runs, func(r *run.Run) bool { return tx.Damage(r.ID) != nil })
	facts := reconcile.Snapshot{Workspace: ws, Runs: runs, FullPlanInterval: env.FullPlanInterval}
	wtx := &WorkspaceTx{Env: env, Tx: tx, Reconciler: reconcile.Reconciler{Snapshot: facts, Now: env.Now()}}
	wtx.markClean()
	if err := fn(wtx); err != nil {
		return err
	}
	for _, t := range wtx.tracked {
		if err := wtx.saveRun(t.run, &t.stored); err != nil {
			return fmt.Errorf("save run %s: %w", t.run.ID, err)
		}
	}
	if err := errors.Join(wtx.saveReplay(), wtx.queueEvents()); err != nil {
		return err
	}
	ws.Stale = !ws.Removed
	ws.DueAt = wtx.Now
	if err := tx.SaveWorkspace(ws); err != nil {
		return err
	}
	return tx.Invalidate(ws.OrgID, store.Link{Kind: store.ToWorkspace, Name: ws.Name}, wtx.Now)
}

// DespiteDamage is with, for a change that must be made even if the workspace's inputs are damaged.
func DespiteDamage(env *usecase.Env, tx *store.Tx, ws *workspace.Workspace, fn func(*WorkspaceTx) error) error {
	damage, err := tx.Contain(func() error { return WithLockedWorkspace(env, tx, ws, fn) })
	if damage == nil || err != nil {
		return err
	}
	// The first try may have changed the copy in memory.
	ws, err = tx.Workspace(ws.ID)
	if err != nil {
		return err
	}
	return WithoutInputs(env, tx, ws, fn)
}
