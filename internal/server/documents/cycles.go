package documents

import (
	"fmt"
	"slices"

	"furrow/internal/core/access"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
)

// checkCycles refuses an apply after which workspaces would depend on each other in a cycle.
func (a *applier) checkCycles() error {
	graph, err := a.tx.UpstreamGraph(a.orgID)
	if err != nil {
		return fmt.Errorf("read the dependencies: %w", err)
	}
	for _, ws := range a.touched {
		graph[ws.Name] = ws.Upstreams()
	}
	cycle := workspace.FindCycle(graph)
	if cycle == nil {
		return nil
	}
	blamed := cycle[0]
	message, err := a.cycleText(cycle)
	if err != nil {
		return err
	}
	for _, ws := range a.touched {
		if i := slices.Index(cycle, ws.Name); i >= 0 {
			blamed = ws.Name
			if !slices.Contains(ws.Spec.Upstreams(), cycle[i+1]) {
				message += fmt.Sprintf(" (%s still uses %s until its change is applied, so do this in two steps)",
					ws.Name, cycle[i+1])
			}
		}
	}
	a.refuse(protocol.KindWorkspace, blamed, message, "spec")
	return nil
}

// cycleText describes a cycle, without the workspaces that the caller may not read.
func (a *applier) cycleText(cycle workspace.Cycle) (string, error) {
	members, err := a.tx.WorkspacesNamed(a.orgID, cycle)
	if slices.ContainsFunc(members, func(ws *workspace.Workspace) bool { return !a.caller.Can(access.Read, ws.Scope()) }) {
		return "its dependencies lead back to it, through workspaces that you cannot see", err
	}
	return cycle.String(), err
}
