package states

import (
	"furrow/internal/core/fault"
	"furrow/internal/core/state"
	"furrow/internal/server/blob"
	"furrow/internal/server/lifecycle"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// checkPresumedForce judges a stock CLI's write that does not follow the current state. The CLIs never send -force,
// nor say which process took the lock, so `state push -force` looks just like the stale write of an apply with
// -lock=false beside another job's lock. They differ in content: the first brings a state that was stored before,
// or one of another lineage.
func checkPresumedForce(wtx *lifecycle.WorkspaceTx, v, current *state.Version, file lifecycle.StateFile) error {
	if current == nil || v.Lineage != current.Lineage || v.Serial > current.Serial {
		return nil
	}
	const pageLimit = 200
	for window := (store.Window{Limit: pageLimit}); ; window.Offset += pageLimit {
		versions, err := wtx.Tx.StateVersions(wtx.Workspace.ID, window)
		if err != nil {
			return err
		}
		for _, earlier := range versions {
			// A push adds one to the file's serial.
			if earlier.Serial != v.Serial && earlier.Serial != v.Serial-1 || earlier.SetAside {
				continue
			}
			raw, err := usecase.Optional(wtx.Tx.Blob(blob.State(earlier.ID)))
			if err != nil || state.SameContent(raw, file.Raw) {
				return err
			}
		}
		if len(versions) < pageLimit {
			return fault.New(
				fault.Conflict,
				"the state has serial %d, but the workspace is already at serial %d, so this write would undo another; "+
					"pull the current state and redo the change. To replace it all the same, raise the file's serial above %[2]d, "+
					"and push that",
				v.Serial, current.Serial,
			)
		}
	}
}

// noteWrite records what a person's write means for later plans: that the state has gone back,
// that the newest is there again, or just that Furrow did not write it.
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
	// Going back is the way out of a damaged state, which then equals no other.
	if usecase.UnlessDamage(err) != nil {
		return err
	}
	switch checks := &wtx.Workspace.Checks; {
	case state.SameContent(newest, file.Raw):
		// What was found since then is how the cloud differs from the older state.
		if checks.Drift != nil && !checks.Drift.Since.Before(known.Newest.LeftAt) {
			checks.Drift = nil
			checks.RepairDue = false
		}
		known.GoForward()
	case wtx.Workspace.Local() && !goesBack:
		// In local execution, a write that follows is someone's own apply, and so settles an earlier step back.
		known.WentBack = false
	}
	return nil
}
