package lifecycle

import (
	"fmt"
	"time"

	"furrow/internal/core/workspace"
	"furrow/internal/server/store"
)

// SaveStale stores a changed workspace without reconciling it. The workspace and all its dependents become stale and
// due, so that none of them runs on old outputs meanwhile. The caller must have locked the workspace.
func SaveStale(tx *store.Tx, ws *workspace.Workspace, now time.Time) error {
	ws.Stale = !ws.Removed
	ws.DueAt = now
	if err := tx.SaveWorkspace(ws); err != nil {
		return fmt.Errorf("save workspace %s: %w", ws.Name, err)
	}
	return invalidateDependents(tx, ws, now)
}

// SaveUnaffected stores a locked workspace whose change calls for no run, and leaves its dependents alone.
// The caller must call CatchUp, and then reconcile the workspace, before the transaction ends.
func SaveUnaffected(tx *store.Tx, ws *workspace.Workspace) error {
	if err := CatchUp(tx, ws); err != nil {
		return err
	}
	if err := tx.SaveWorkspace(ws); err != nil {
		return fmt.Errorf("save workspace %s: %w", ws.Name, err)
	}
	return nil
}

// CatchUp tells a workspace in memory whether its own transaction has made it stale since it was read.
func CatchUp(tx *store.Tx, ws *workspace.Workspace) (err error) {
	if ws.Stale || ws.Removed {
		return nil
	}
	ws.Stale, err = tx.IsStale(ws.ID)
	if err != nil {
		return fmt.Errorf("read whether workspace %s is stale: %w", ws.Name, err)
	}
	return nil
}

func invalidateDependents(tx *store.Tx, ws *workspace.Workspace, now time.Time) error {
	if err := tx.Invalidate(ws.OrgID, linkTo(ws), now); err != nil {
		return fmt.Errorf("mark the dependents of %s as stale: %w", ws.Name, err)
	}
	return nil
}
