package mend

import (
	"fmt"

	"furrow/internal/core/fault"
	"furrow/internal/core/state"
	"furrow/internal/server/authz"
	"furrow/internal/server/blob"
	"furrow/internal/server/lifecycle"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// replaceStateFile puts a copy in the place of a damaged state file. If the version is damaged too, nothing is left
// to compare the copy with.
func (m mender) replaceStateFile(versionID string) error {
	file, err := lifecycle.ParseState(m.content)
	if err != nil {
		return err
	}
	v, err := m.tx.StateVersion(versionID)
	if usecase.UnlessDamage(err) != nil {
		return authz.NameNotFound(err, "state version %q", versionID)
	}
	if v != nil && state.Checksum(file.Raw) != v.MD5 {
		if err := m.acceptReencoded(v, file); err != nil {
			return err
		}
	}
	if err := m.tx.PutBlob(blob.State(versionID), file.Raw); err != nil {
		return fmt.Errorf("save the state: %w", err)
	}
	workspaceID, err := m.tx.OwnerOf(store.TableStateVersions, versionID)
	if err != nil {
		return fmt.Errorf("find the state's workspace: %w", err)
	}
	return m.inWorkspace(workspaceID, m.unmarkState)
}

// acceptReencoded gives a version the checksum of a copy that has other bytes, as the stock CLI's `state pull` writes
// them. The copy must agree with all that is still known of the lost file.
func (m mender) acceptReencoded(v *state.Version, file lifecycle.StateFile) error {
	copied := file.Summary
	if copied.Lineage != v.Lineage || copied.Serial != v.Serial {
		return fault.New(fault.Invalid, "the copy is serial %d of lineage %q, but the damaged state was serial %d of "+
			"lineage %q; give a copy of that one, or run --mend without --from to see what else can be done",
			copied.Serial, copied.Lineage, v.Serial, v.Lineage)
	}
	known, err := blob.StateSummary(v.ID).Get(m.tx)
	err = usecase.MustExist(err, v.ID)
	switch {
	case store.IsDamage(err):
		// The summary is mended from this copy afterwards.
	case err != nil:
		return fmt.Errorf("read the state's summary: %w", err)
	case known.Encrypted && !copied.Encrypted:
		return fault.New(fault.Invalid, "the damaged state was encrypted, and the copy is not; "+
			"give the encrypted file, as `furrow state pull` writes it")
	case !known.Agrees(copied):
		return fault.New(fault.Invalid, "the copy has the serial and lineage of the damaged state, "+
			"but other resources or outputs; give a copy that has not been edited")
	}
	v.Describe(file.Raw, copied)
	record, err := m.tx.Record(v.ID)
	if err != nil {
		return fmt.Errorf("read the version's record: %w", err)
	}
	// Saving the version anew would make it the workspace's newest.
	return store.OverwriteBody(m.tx, record, v)
}
