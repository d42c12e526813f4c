package lifecycle

import (
	"fmt"
	"time"

	"furrow/internal/core/workspace"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// inheritPause pauses a new workspace of a restored server, because the same workspace may have been made
// and applied after the backup was taken.
func inheritPause(tx *store.Tx, ws *workspace.Workspace, now time.Time) error {
	restored, err := usecase.Optional(tx.Restoration())
	if err != nil {
		return fmt.Errorf("look for a restore that is not resumed: %w", err)
	}
	ws.RestoredFrom = restored.TakenAt
	resumed, err := usecase.Optional(tx.LastRestore())
	if err != nil {
		return fmt.Errorf("read the last restore: %w", err)
	}
	if now.Before(resumed.ResumedAt.Add(workspace.RestoreDoubt)) {
		ws.MayLackSince = resumed.TakenAt
	}
	return nil
}
