package store

import (
	"testing"

	"furrow/internal/core/access"
	"furrow/internal/core/search"
	"furrow/internal/core/workspace"
)

func TestTheFleetCountsStaleWorkspacesAsItsRowsShowThem(t *testing.T) {
	eachStore(t, func(f fixture) {
		for name, module := range map[string]string{"declared": "# code", "cli-driven": ""} {
			ws := f.workspace(name, "top")
			ws.Spec.Module, ws.Status.Phase = module, workspace.Ready
			f.do(func(tx *Tx) error { return tx.SaveWorkspace(ws) })
		}
		f.do(func(tx *Tx) error { return tx.Invalidate(f.orgID, Link{ToWorkspace, "top"}, now) })
		all := access.Everything(f.orgID)
		counts := get(f, func(tx *Tx) (map[workspace.Phase]int, error) {
			return tx.FleetCounts(all, search.WorkspaceFilter{})
		})
		f.want("the counts", counts, "map[Ready:1 Waiting:1]")
		for phase, name := range map[workspace.Phase]string{workspace.Waiting: "declared", workspace.Ready: "cli-driven"} {
			var rows []string
			for _, ws := range get(f, func(tx *Tx) ([]*workspace.Workspace, error) {
				return tx.Fleet(all, search.WorkspaceFilter{Phases: []workspace.Phase{phase}}, ByName, 0, 10)
			}) {
				rows = append(rows, ws.Name, string(ws.ShownStatus(now).Phase))
			}
			f.want("the rows that are "+string(phase), rows, []string{name, string(phase)})
		}
	})
}
