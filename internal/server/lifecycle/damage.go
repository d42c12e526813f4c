package lifecycle

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// StopForDamage makes a workspace's status say what is damaged, and makes its dependents wait.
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
	alreadyStopped := !unreadable && ws.Status.Reason == workspace.ReasonDamaged
	if unreadable {
		err = tx.MarkDamaged(ws)
	} else {
		ws.StopForDamage(damage, env.Now())
		ws.DueAt = env.Now().Add(usecase.DamageRetry)
		err = tx.SaveWorkspace(ws)
	}
	if err != nil {
		return fmt.Errorf("stop workspace %s: %w", id, err)
	}
	if alreadyStopped {
		return nil
	}
	env.Log.Warn("a workspace is stopped by damage", "workspace", ws.Name, "error", damage)
	return invalidateDependents(tx, ws, env.Now())
}

// WithoutInputs is WithLockedWorkspace for a workspace whose inputs or runs may be damaged. It reads no inputs,
// starts nothing, leaves out the runs that cannot be read, and leaves the workspace due to be reconciled.
func WithoutInputs(env *usecase.Env, tx *store.Tx, ws *workspace.Workspace, fn func(*WorkspaceTx) error) error {
	open, err := tx.OpenRunsOrPlaceholders(ws.ID)
	if err != nil {
		return fmt.Errorf("read the open runs: %w", err)
	}
	open = slices.DeleteFunc(open, func(r *run.Run) bool { return tx.Damage(r.ID) != nil })
	wtx := newWorkspaceTx(env, tx, ws, open)
	if err := fn(wtx); err != nil {
		return err
	}
	if _, err := wtx.saveRuns(); err != nil {
		return err
	}
	if err := wtx.saveReplay(); err != nil {
		return err
	}
	if err := queueEvents(tx, ws, wtx.Events, wtx.Now); err != nil {
		return err
	}
	return SaveStale(tx, ws, wtx.Now)
}

// DespiteDamage is WithLockedWorkspace for a change that must be made even if the workspace's inputs are damaged.
func DespiteDamage(env *usecase.Env, tx *store.Tx, ws *workspace.Workspace, fn func(*WorkspaceTx) error) error {
	damage, err := tx.Contain(func() error { return WithLockedWorkspace(env, tx, ws, fn) })
	if damage == nil || err != nil {
		return err
	}
	// The first try may have changed the workspace in memory.
	ws, err = tx.Workspace(ws.ID)
	if err != nil {
		return fmt.Errorf("read the workspace again: %w", err)
	}
	return WithoutInputs(env, tx, ws, fn)
}
