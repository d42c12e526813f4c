package inputs

import (
	"slices"

	"furrow/internal/core/variable"
	"furrow/internal/core/workspace"
	"furrow/internal/server/store"
)

func SortedVariables(tx *store.Tx, workspaceID string) (variable.List, error) {
	stored, err := tx.Variables(workspaceID)
	all := make(variable.List, len(stored))
	for i, v := range stored {
		all[i] = *v
	}
	slices.SortFunc(all, variable.Compare)
	return all, err
}

// SetsOf reads the sets that apply to a workspace. Tests make resources, so they get no credentials by default.
func SetsOf(tx *store.Tx, ws *workspace.Workspace) ([]variable.AppliedSet, error) {
	applied, err := tx.AppliedSets(ws.Scope())
	return slices.DeleteFunc(applied, func(set variable.AppliedSet) bool {
		return ws.TestedModule != nil && !set.ByWorkspace
	}), err
}
