package states

import (
	"fmt"

	"furrow/internal/core/backend"
	"furrow/internal/core/state"
	"furrow/internal/core/workspace"
	"furrow/internal/server/blob"
	"furrow/internal/server/lifecycle"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// acceptHosted goes back to the state that the workspace left in Furrow, if it left any, and describes that state.
func acceptHosted(wtx *lifecycle.WorkspaceTx, target backend.Target, dryRun bool) (string, error) {
	version, err := lastHostedVersion(wtx)
	if err != nil {
		return "", err
	}
	var found state.Summary
	if version != nil {
		found, err = blob.StateSummary(version.ID).Get(wtx.Tx)
		if err != nil {
			return "", fmt.Errorf("read the state's summary: %w", err)
		}
	}
	text := "Furrow holds " + found.Describe() + "."
	if dryRun {
		return text, nil
	}
	if err := acceptState(wtx, target, found); err != nil || version == nil {
		return text, err
	}
	wtx.Workspace.State.VersionID = version.ID
	return text, publishAccepted(wtx)
}

// lastHostedVersion returns the newest state version that was ever current, or nil.
func lastHostedVersion(wtx *lifecycle.WorkspaceTx) (*state.Version, error) {
	for window := (store.Window{Limit: usecase.PageSize}); ; window.Offset += window.Limit {
		versions, err := wtx.Tx.StateVersions(wtx.Workspace.ID, window)
		if err != nil || len(versions) == 0 {
			return nil, err
		}
		for _, v := range versions {
			if !v.Pending && !v.SetAside {
				return v, nil
			}
		}
	}
}

// acceptState makes the state at target the workspace's, although Furrow did not put it there.
func acceptState(wtx *lifecycle.WorkspaceTx, target backend.Target, found state.Summary) error {
	ws := wtx.Workspace
	before := ws.State
	ws.State.MoveTo(target)
	ws.State.Seen = before.Seen && !target.Hosted()
	switch {
	case found.Lineage != "":
		ws.State.Lineage = before.Lineage
		ws.State.Serial = before.Serial
		ws.State.Resources = before.Resources
		ws.State.Adopted = before.Adopted
		ws.State.WentBack = before.WentBack
		ws.State.Notice(found, wtx.Now)
	case !found.Encrypted && ws.Outputs != nil:
		ws.PublishOutputs(state.Outputs{})
	}
	ws.Checks.InvalidateCheck()
	ws.Retry(wtx.Now)
	// What was applied says nothing about the state that is there.
	ws.Dirty = ws.Spec.Declared()
	if ws.Spec.Policy == workspace.Observe {
		ws.LastAttempt = nil
	}
	if ws.Applied != nil {
		ws.Applied.Partial = true
	}
	return forgetOwnState(wtx)
}

func publishAccepted(wtx *lifecycle.WorkspaceTx) error {
	in, err := wtx.AttemptedInputs()
	if err != nil {
		return err
	}
	return lifecycle.PublishLatest(wtx, in)
}

// forgetOwnState deletes what was known of a state in the user's own backend.
func forgetOwnState(wtx *lifecycle.WorkspaceTx) error {
	return wtx.Tx.DeleteBlob(store.Blob(blob.StateSummary(wtx.Workspace.ID)))
}
