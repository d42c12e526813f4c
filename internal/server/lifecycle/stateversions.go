package lifecycle

import (
	"slices"

	"furrow/internal/core/ident"
	"furrow/internal/core/state"
	"furrow/internal/server/blob"
)

// SupersedePlans ends the plans that Furrow started and no engine is working on. They hold the lock,
// and so would stand in the way of the very command that their gate advises.
func (wtx *WorkspaceTx) SupersedePlans(why string) error {
	for _, r := range slices.Clone(wtx.Runs) {
		if !r.Managed() || !r.NeedsLock() || !r.Discardable() {
			continue
		}
		if err := wtx.Expire(r, "Superseded: "+why); err != nil {
			return err
		}
	}
	return nil
}

// StateFile is a state that has been parsed, outside any transaction.
type StateFile struct {
	Raw     []byte
	Summary state.Summary
}

func ParseState(raw []byte) (StateFile, error) {
	summary, err := state.Parse(raw)
	return StateFile{raw, summary}, err
}

func (wtx *WorkspaceTx) NewVersion(runID, by string) *state.Version {
	return &state.Version{
		ID:          ident.New("sv"),
		WorkspaceID: wtx.Workspace.ID,
		RunID:       runID,
		CreatedBy:   by,
		CreatedAt:   wtx.Now.UTC(),
	}
}

// KeepState stores a state version without making it current.
func (wtx *WorkspaceTx) KeepState(v *state.Version, file StateFile) error {
	v.Describe(file.Raw, file.Summary)
	if err := wtx.Tx.PutBlob(blob.State(v.ID), file.Raw); err != nil {
		return err
	}
	if err := blob.StateSummary(v.ID).Put(wtx.Tx, file.Summary); err != nil {
		return err
	}
	return wtx.Tx.SaveStateVersion(v)
}

func (wtx *WorkspaceTx) MakeCurrent(v *state.Version, file StateFile) error {
	wtx.Workspace.State.VersionID = v.ID
	wtx.Workspace.State.Observe(file.Summary)
	wtx.Workspace.Checks.InvalidateCheck()
	return wtx.KeepState(v, file)
}
