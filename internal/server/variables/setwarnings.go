package variables

import (
	"context"
	"fmt"
	"slices"

	"furrow/internal/core/access"
	"furrow/internal/core/variable"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/authz"
	"furrow/internal/server/inputs"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// maxOverrideSearch is how many of a set's workspaces are searched for values that win over the set's.
const maxOverrideSearch = 200

// SetWarnings says where the variables that were just stored in a set have no effect.
func (s *Service) SetWarnings(
	ctx context.Context, c access.Caller, set protocol.VariableSet, stored variable.List,
) ([]string, error) {
	if len(stored) == 0 {
		return nil, nil
	}
	return authz.ReadOrg(ctx, s.Env, c, set.Organization, func(tx *store.Tx, orgID string) ([]string, error) {
		reached, err := reachedBy(tx, c, orgID, set)
		if err != nil {
			return nil, err
		}
		var warnings []string
		for _, ws := range reached {
			loaded, err := inputs.Load(tx, ws)
			if err != nil {
				return nil, err
			}
			for _, v := range loaded.Sources.Explained() {
				if v.SetID == set.ID && v.Overridden && stored.Like(v.Variable) != nil {
					warnings = append(
						warnings,
						fmt.Sprintf("%s has no effect in workspace %s, where %s wins", v.Key, ws.Name, v.OverriddenBy),
					)
				}
			}
		}
		return warnings, nil
	})
}

// reachedBy returns the first workspaces that a set applies to, of those that the caller may read.
func reachedBy(tx *store.Tx, c access.Caller, orgID string, set protocol.VariableSet) ([]*workspace.Workspace, error) {
	has := func(targets []protocol.Named, id string) bool {
		return slices.ContainsFunc(targets, func(target protocol.Named) bool { return target.ID == id })
	}
	var reached []*workspace.Workspace
	for after := ""; len(reached) < maxOverrideSearch; {
		some, err := tx.WorkspacesAfter(c.Readable(orgID), after, usecase.PageSize)
		if err != nil || len(some) == 0 {
			return reached, err
		}
		for _, ws := range some {
			after = ws.Name
			if set.Global || has(set.Projects, ws.ProjectID) || has(set.Workspaces, ws.ID) {
				reached = append(reached, ws)
			}
		}
	}
	return reached[:maxOverrideSearch], nil
}
