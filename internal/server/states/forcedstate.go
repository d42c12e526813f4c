package states

import (
	"fmt"

	"furrow/internal/core/fault"
	"furrow/internal/core/state"
	"furrow/internal/server/blob"
	"furrow/internal/server/lifecycle"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// checkPresumedForce judges a stock CLI's write that does not follow the current state. The CLIs never send -force,
// nor say which process took the lock. So `state push -force` looks just like the stale write of an apply that ran with
// -lock=false while another job had the lock. Only the content differs: a push brings a state that was stored before,
// or a state of another lineage.
func checkPresumedForce(wtx *lifecycle.WorkspaceTx, v, current *state.Version, file lifecycle.StateFile) error {
	if current == nil || v.Lineage != current.Lineage || v.Serial > current.Serial {
		return nil
	}
	for window := (store.Window{Limit: usecase.PageSize}); ; window.Offset += usecase.PageSize {
		versions, err := wtx.Tx.StateVersions(wtx.Workspace.ID, window)
		if err != nil {
			return fmt.Errorf("list the state versions: %w", err)
		}
		for _, earlier := range versions {
			// A push adds one to the file's serial.
			if earlier.Serial != v.Serial && earlier.Serial != v.Serial-1 || earlier.SetAside {
				continue
			}
			raw, err := usecase.Optional(wtx.Tx.Blob(blob.State(earlier.ID)))
			if err != nil {
				return fmt.Errorf("read state version %s: %w", earlier.ID, err)
			}
			if state.SameContent(raw, file.Raw) {
				return nil
			}
		}
		if len(versions) < usecase.PageSize {
			return fault.New(fault.Conflict,
				"the state has serial %d, but the workspace is already at serial %d, so this write would undo another; "+
					"pull the current state and redo the change. To replace it all the same, raise the file's serial above %[2]d, "+
					"and push that",
				v.Serial, current.Serial)
		}
	}
}

// noteWrite records what a person's write means for later plans: the state has gone back, or the newest state is
// current again, or the state is simply not of Furrow's making.
func noteWrite(wtx *lifecycle.WorkspaceTx, v, current *state.Version, file lifecycle.StateFile, goesBack bool) error {
	known := &wtx.Workspace.State
	if goesBack {
		known.GoBack(wtx.Now)
	}
	known.Adopted = known.Adopted || current == nil || current.MD5 != v.MD5
	if !known.WentBack {
		return nil
	}
	newest, err := usecase.Optional(wtx.Tx.Blob(blob.State(known.Newest.VersionID)))
	// A rollback is how a damaged state is mended, so damage must not stop the write. A damaged file matches nothing.
	if usecase.UnlessDamage(err) != nil {
		return fmt.Errorf("read the newest state: %w", err)
	}
	checks := &wtx.Workspace.Checks
	switch {
	case state.SameContent(newest, file.Raw):
		// Drift that was found after the state went back only showed how the cloud differs from the older state.
		if checks.Drift != nil && !checks.Drift.Since.Before(known.Newest.LeftAt) {
			checks.Drift = nil
			checks.RepairDue = false
		}
		known.GoForward()
	case wtx.Workspace.Local() && !goesBack:
		// In local execution, a write that follows the current state is someone's apply, which confirms that state.
		known.WentBack = false
	}
	return nil
}
