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

func invalidateDependents(tx *store.Tx, ws *workspace.Workspace, now time.Time) error {
	if err := tx.Invalidate(ws.OrgID, linkTo(ws), now); err != nil {
		return fmt.Errorf("mark the dependents of %s as stale: %w", ws.Name, err)
	}
	return nil
}
