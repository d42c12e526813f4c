package lifecycle

import (
	"slices"

	"furrow/internal/core/gate"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/server/usecase"
)

// inheritPause pauses a new workspace of a restored server: it may have been made once already, after the backup.
func (wtx *WorkspaceTx) inheritPause() error {
	restored, err := usecase.Optional(wtx.Tx.Restoration())
	if err != nil {
		return err
	}
	wtx.Workspace.RestoredFrom = restored.TakenAt
	resumed, err := usecase.Optional(wtx.Tx.LastRestore())
	if wtx.Now.Before(resumed.ResumedAt.Add(workspace.RestoreDoubt)) {
		wtx.Workspace.MayLackSince = resumed.TakenAt
	}
	return err
}

// EndRestore ends a workspace's pause after a restore. If nothing was applied since the backup,
// a plan that waits for that reason is made again.
func (wtx *WorkspaceTx) EndRestore(nothingApplied bool) error {
	wtx.Workspace.EndRestore(nothingApplied)
	for _, r := range slices.Clone(wtx.Runs) {
		waits := r.Confirmable() && slices.ContainsFunc(r.Gates, func(g run.Gate) bool { return g.Reason == gate.Restored })
		if !nothingApplied || !waits {
			continue
		}
		if err := wtx.Expire(r, "Superseded: nothing was applied since the backup."); err != nil {
			return err
		}
		wtx.Workspace.Checks.Resume()
	}
	return nil
}
