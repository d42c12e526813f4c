package control

import (
	"furrow/internal/core/fault"
	"furrow/internal/core/state"
	"furrow/internal/server/store"
)

// checkPresumedForce judges a stock CLI's write that does not follow the current state. The CLIs never send -force,
// nor say which process took the lock, so `state push -force` looks just like the stale write of an apply with
// -lock=false beside another job's lock. They differ in content: the first brings a state that was stored before,
// or one of another lineage.
func (u *unit) checkPresumedForce(v, current *state.Version, file stateFile) error {
	if current == nil || v.Lineage != current.Lineage || v.Serial > current.Serial {
		return nil
	}
	const pageLimit = 200
	for window := (store.Window{Limit: pageLimit}); ; window.Offset += pageLimit {
		versions, err := u.tx.StateVersions(u.ws.ID, window)
		if err != nil {
			return err
		}
		for _, earlier := range versions {
			// A push adds one to the file's serial.
			if earlier.Serial != v.Serial && earlier.Serial != v.Serial-1 || earlier.SetAside() {
				continue
			}
			raw, err := optional(u.tx.Blob(stateBlob(earlier.ID)))
			if err != nil || state.SameContent(raw, file.raw) {
				return err
			}
		}
		if len(versions) < pageLimit {
			return fault.New(fault.Conflict, "the state has serial %d, but the workspace is already at serial %d, so this write would undo another; "+
				"pull the current state and redo the change. To replace it all the same, raise the file's serial above %[2]d, and push that", v.Serial, current.Serial)
		}
	}
}
