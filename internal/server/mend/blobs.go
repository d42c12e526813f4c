package mend

import (
	"errors"
	"fmt"
	"slices"

	"furrow/internal/core/fault"
	"furrow/internal/core/state"
	"furrow/internal/server/blob"
	"furrow/internal/server/lifecycle"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
	"furrow/internal/server/verify"
)

func (m mender) blob() (string, error) {
	b := m.record.Blob()
	if verify.IsArchive(b) {
		return m.archive(b)
	}
	if b.Kind == store.ObjectBlob {
		return m.object(b)
	}
	if b.Name == store.BlobState {
		return m.stateFile(b.Owner)
	}
	hosted, err := m.tx.Has(store.TableStateVersions, b.Owner)
	if err != nil {
		return "", fmt.Errorf("look for the state version: %w", err)
	}
	if hosted && b.Name == store.BlobSummary {
		file, err := m.readStateFile(b.Owner)
		if err != nil {
			return "", err
		}
		return "Made the summary again from the state file.", blob.StateSummary(b.Owner).Put(m.tx, file.Summary)
	}
	workspaceID, err := verify.Owner(m.tx, m.record)
	if err != nil {
		return "", err
	}
	if err := m.tx.DeleteBlob(b); err != nil {
		return "", fmt.Errorf("delete the blob: %w", err)
	}
	done := "Deleted it."
	err = m.inWorkspace(workspaceID, func(wtx *lifecycle.WorkspaceTx) error {
		ended, err := endDamagedRun(wtx, b.Owner)
		done += ended + forgetBlob(wtx, b)
		return err
	})
	return done, err
}

// forgetBlob stops the workspace from relying on a blob that is gone, and says what that means for it.
func forgetBlob(wtx *lifecycle.WorkspaceTx, b store.Blob) string {
	ws := wtx.Workspace
	if slices.Contains(ws.Checks.Traces(), b.Owner) {
		ws.Checks.InvalidateCheck()
	}
	wasApplied := b.Owner == ws.AttemptedRunID || ws.Applied != nil && b.Owner == ws.Applied.RunID
	switch {
	case b.Name == store.BlobLateSecrets:
		ws.SecretsDigest = ""
		return ""
	case b.Name == store.BlobInputs && wasApplied:
		ws.AttemptedRunID = ""
		ws.Applied = nil
		ws.LastAttempt = nil
		ws.Checks.InvalidateCheck()
	case b.Owner != ws.ID:
		return ""
	}
	// The gates can no longer compare a plan with the last apply, so a person must approve the next plan.
	ws.State.Adopted = true
	return " The workspace's next plan with changes waits for approval."
}

func (m mender) readStateFile(versionID string) (lifecycle.StateFile, error) {
	b := blob.State(versionID)
	raw, err := m.tx.Blob(b)
	if store.IsDamage(usecase.MustExist(err, b.Label())) {
		return lifecycle.StateFile{}, fault.New(fault.Conflict, "the state file is damaged too; mend %s first", b.Label())
	}
	if err != nil {
		return lifecycle.StateFile{}, err
	}
	return lifecycle.ParseState(raw)
}

func (m mender) stateVersion() (string, error) {
	if m.record.Pending() {
		return "Deleted the version, whose file had never been uploaded.", m.tx.DeleteStateVersion(m.record.Label)
	}
	file, err := m.readStateFile(m.record.Label)
	if err != nil {
		return "", err
	}
	ws, err := m.tx.WorkspaceOrPlaceholder(m.record.Text("workspace_id"))
	if err != nil {
		return "", fmt.Errorf("read the workspace: %w", err)
	}
	v := &state.Version{ID: m.record.Label, WorkspaceID: ws.ID, CreatedAt: m.env.Now().UTC(), Note: store.LostNote}
	if ws.State.VersionID != v.ID && m.tx.Damage(ws.ID) == nil {
		// It may never have been current, and retention keeps such a version.
		v.PutAside(v.Note)
	}
	v.Describe(file.Raw, file.Summary)
	if err := store.OverwriteBody(m.tx, m.record, v); err != nil {
		return "", err
	}
	return "Rebuilt the version from its state file.", m.inWorkspace(ws.ID, m.unmarkState)
}

func (m mender) stateFile(versionID string) (string, error) {
	if m.content != nil {
		return "Put the copy in its place.", m.replaceStateFile(versionID)
	}
	workspaceID, err := m.tx.OwnerOf(store.TableStateVersions, versionID)
	if errors.Is(err, store.ErrNotFound) {
		return "Deleted the file, which belonged to no version.", m.tx.DeleteBlob(blob.State(versionID))
	}
	if err != nil {
		return "", err
	}
	ws, err := m.tx.WorkspaceOrPlaceholder(workspaceID)
	if err != nil {
		return "", fmt.Errorf("read the workspace: %w", err)
	}
	if m.tx.Damage(ws.ID) != nil {
		return "", fault.New(fault.Conflict, "this may be the current state of %s, which is damaged too; mend that first",
			ws.ID)
	}
	if ws.State.VersionID == versionID && !ws.Removed {
		wayOut, err := verify.WithoutCopy(m.tx, ws)
		if err != nil {
			return "", err
		}
		return "", fault.New(fault.Conflict, "this is the current state of workspace %s; give a copy of it with --from, "+
			"or first %s", ws.Name, wayOut)
	}
	if err := m.tx.DeleteStateVersion(versionID); err != nil {
		return "", fmt.Errorf("delete the state version: %w", err)
	}
	return "Deleted the state version.", m.inWorkspace(ws.ID, func(wtx *lifecycle.WorkspaceTx) error {
		if wtx.Workspace.State.VersionID == versionID {
			wtx.Workspace.State.VersionID = ""
		}
		return nil
	})
}
