package inputs

import (
	"slices"

	"furrow/internal/core/variable"
	"furrow/internal/core/workspace"
	"furrow/internal/server/store"
)

// SortedVariables reads the variables that are stored on a workspace.
func SortedVariables(tx *store.Tx, workspaceID string) (variable.List, error) {
	stored, err := tx.Variables(workspaceID)
	all := make(variable.List, len(stored))
	for i, v := range stored {
		all[i] = *v
	}
	slices.SortFunc(all, variable.Compare)
	return all, err
}

// SetsOf reads the sets that apply to a workspace. A module's tests make resources and no policy judges them,
// so its workspace gets only the sets that name it.
func SetsOf(tx *store.Tx, ws *workspace.Workspace) ([]variable.AppliedSet, error) {
	applied, err := tx.AppliedSets(ws.Scope())
	return slices.DeleteFunc(applied, func(set variable.AppliedSet) bool {
		return ws.TestedModule != nil && !set.ByWorkspace
	}), err
}
