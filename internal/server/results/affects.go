package results

import (
	"fmt"
	"slices"
	"strings"

	"furrow/internal/core/run"
	"furrow/internal/server/lifecycle"
	"furrow/internal/server/store"
	"furrow/internal/server/views"
)

// noteAffected records which workspaces use the outputs that a plan changes. All who read the run
// see its log, so that names only those of its own project.
func noteAffected(wtx *lifecycle.WorkspaceTx, r *run.Run, changed []string) error {
	dependents, err := wtx.Tx.Dependents(
		wtx.Workspace.OrgID, store.Link{Kind: store.ToWorkspace, Name: wtx.Workspace.Name},
	)
	for _, dependent := range dependents {
		switch {
		case !slices.ContainsFunc(views.OutputsUsed(dependent.Spec, wtx.Workspace.Name), func(name string) bool {
			return slices.Contains(changed, name)
		}):
		case dependent.ProjectID == wtx.Workspace.ProjectID:
			r.Affects = append(r.Affects, dependent.Name)
		default:
			r.AffectsElsewhere = append(r.AffectsElsewhere, dependent.Name)
		}
	}
	shown := slices.Clone(r.Affects)
	if n := len(r.AffectsElsewhere); n > 0 {
		shown = append(shown, fmt.Sprintf("%d outside this project", n))
	}
	if err != nil || len(shown) == 0 {
		return err
	}
	return wtx.Tx.AppendNote(
		r.ID, run.PlanPhase, "This plan changes outputs that these workspaces use: "+strings.Join(shown, ", "),
	)
}
