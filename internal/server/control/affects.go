package control

import (
	"fmt"
	"slices"
	"strings"

	"furrow/internal/core/access"
	"furrow/internal/core/run"
	"furrow/internal/server/store"
)

// noteAffected records which workspaces use the outputs that a plan changes. All who read the run
// see its log, so that names only those of its own project.
func (u *unit) noteAffected(r *run.Run, changed []string) error {
	dependents, err := u.tx.Users(u.ws.OrgID, store.Link{Kind: store.ToWorkspace, Name: u.ws.Name})
	for _, dependent := range dependents {
		switch {
		case !slices.ContainsFunc(outputsUsed(dependent.Spec, u.ws.Name), func(name string) bool { return slices.Contains(changed, name) }):
		case dependent.ProjectID == u.ws.ProjectID:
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
	return u.tx.AppendNote(r.ID, run.PlanPhase, "This plan changes outputs that these workspaces use: "+strings.Join(shown, ", "))
}

// affected names the workspaces that a run affects: those of its project, then the others that the caller may read.
func affected(tx *store.Tx, c access.Caller, r Run) ([]string, error) {
	names := slices.Clone(r.Affects)
	for some := range slices.Chunk(r.AffectsElsewhere, pageSize) {
		found, err := readableNamed(tx, c, r.Workspace.OrgID, some)
		if err != nil {
			return nil, err
		}
		for _, ws := range found {
			names = append(names, ws.Name)
		}
	}
	slices.Sort(names[len(r.Affects):])
	return names, nil
}
