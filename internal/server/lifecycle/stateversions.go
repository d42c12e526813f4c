package lifecycle

import (
	"fmt"
	"time"

	"furrow/internal/core/ident"
	"furrow/internal/core/state"
	"furrow/internal/core/workspace"
	"furrow/internal/server/blob"
	"furrow/internal/server/store"
)

// StateFile is a state with its summary.
type StateFile struct {
	Raw     []byte
	Summary state.Summary
}

// ParseState reads a state. A large one takes a while, so callers do this before they begin a transaction.
func ParseState(raw []byte) (StateFile, error) {
	summary, err := state.Parse(raw)
	return StateFile{Raw: raw, Summary: summary}, err
}

// StateVersions adds versions to the state that Furrow hosts for one workspace.
type StateVersions struct {
	tx  *store.Tx
	ws  *workspace.Workspace
	now time.Time
}

// StateVersions returns the writer of the workspace's state versions.
func (wtx *WorkspaceTx) StateVersions() StateVersions {
	return StateVersions{tx: wtx.Tx, ws: wtx.Workspace, now: wtx.Now}
}

// New returns a version that has no content yet, and is not stored. runID is empty if a person writes the state.
func (s StateVersions) New(runID, by string) *state.Version {
	return &state.Version{
		ID:          ident.New("sv"),
		WorkspaceID: s.ws.ID,
		RunID:       runID,
		CreatedBy:   by,
		CreatedAt:   s.now.UTC(),
	}
}

// Keep stores a version without making it current.
func (s StateVersions) Keep(v *state.Version, file StateFile) error {
	v.Describe(file.Raw, file.Summary)
	if err := s.tx.PutBlob(blob.State(v.ID), file.Raw); err != nil {
		return fmt.Errorf("save the state: %w", err)
	}
	if err := blob.StateSummary(v.ID).Put(s.tx, file.Summary); err != nil {
		return fmt.Errorf("save the state's summary: %w", err)
	}
	if err := s.tx.SaveStateVersion(v); err != nil {
		return fmt.Errorf("save state version %s: %w", v.ID, err)
	}
	return nil
}

// MakeCurrent stores a version as the workspace's current state.
func (s StateVersions) MakeCurrent(v *state.Version, file StateFile) error {
	s.ws.State.VersionID = v.ID
	s.ws.State.Observe(file.Summary)
	s.ws.Checks.InvalidateCheck()
	if err := s.Keep(v, file); err != nil {
		return err
	}
	s.ws.NoteWriter(v)
	return nil
}
