package verify

import (
	"fmt"

	"furrow/internal/core/workspace"
	"furrow/internal/server/blob"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// StateDamage returns a store.DamageError if a state version or its file is damaged or missing.
func StateDamage(tx *store.Tx, versionID string) error {
	if _, err := tx.StateVersion(versionID); err != nil {
		return usecase.MustExist(err, versionID)
	}
	file := blob.State(versionID)
	_, err := tx.Blob(file)
	return usecase.MustExist(err, file.Label())
}

// WithoutCopy says what a workspace can do if its current state is damaged and nobody has a copy.
func WithoutCopy(tx *store.Tx, ws *workspace.Workspace) (string, error) {
	earlier, err := earlierState(tx, ws)
	if err != nil {
		return "", fmt.Errorf("look for an earlier state: %w", err)
	}
	if earlier != "" {
		return fmt.Sprintf("go back to an earlier version with `furrow state rollback %s %s`", ws.Name, earlier), nil
	}
	return fmt.Sprintf("forget the workspace, which has no earlier version to go back to, with "+
		"`furrow delete workspace %s --orphan`, make it again, and import its resources or give it an older copy with "+
		"`furrow state adopt %[1]s FILE`", ws.Name), nil
}

// earlierState returns the ID of the newest sound version that was once current, or "" if there is none.
func earlierState(tx *store.Tx, ws *workspace.Workspace) (string, error) {
	for after := ws.State.VersionID; ; {
		versions, err := tx.StateVersions(ws.ID, store.Window{After: after, Limit: usecase.PageSize})
		if err != nil || len(versions) == 0 {
			return "", err
		}
		for _, v := range versions {
			after = v.ID
			err := StateDamage(tx, v.ID)
			if usecase.UnlessDamage(err) != nil {
				return "", err
			}
			if err == nil && !v.SetAside {
				return v.ID, nil
			}
		}
	}
}
