package documents

import (
	"slices"

	"furrow/internal/core/workspace"
	"furrow/internal/server/twins"
)

// markTwins marks both of each pair of twins, so that neither the second copy nor the destroy goes ahead unattended.
func (a *applier) markTwins() error {
	finder := twins.Finder{
		Tx: a.tx, Caller: a.caller, OrgID: a.orgID,
		Declared: func(name string) bool { return a.declared[workspaceKey(name)] },
		Suspects: slices.Concat(a.ownership.originals, a.pruner.spared),
	}
	pairs, err := finder.Find(a.createdWorkspaces())
	if err != nil {
		return err
	}
	for _, pair := range pairs {
		if err := a.pairTwins(pair.New, pair.Old); err != nil {
			return err
		}
	}
	return nil
}

// pairTwins joins a new workspace to the first of its old twins. The destroy of every old twin then waits.
func (a *applier) pairTwins(ws *workspace.Workspace, old []*workspace.Workspace) error {
	ws.Naming.LikelyFrom = old[0].Name
	a.warn("workspace %s has the source and inputs of %s, so its first plan waits; "+
		"if it is the same workspace, add `renamedFrom: %[2]s` to its spec",
		ws.Name, old[0].Name)
	for i, twin := range old {
		err := a.amend(twin.ID, func(twin *workspace.Workspace) {
			if i == 0 || twin.Naming.LikelyTo == "" {
				twin.Naming.LikelyTo = ws.Name
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// forgetTwins drops the suspicion of a rename from a workspace that is declared, or declared beside its twin.
func forgetTwins(ws *workspace.Workspace, req *request) {
	ws.Naming.LikelyTo = ""
	twin := ws.Naming.LikelyFrom
	if twin != "" && slices.ContainsFunc(req.wantedWorkspaces(), func(want workspace.Child) bool {
		return want.Name == twin
	}) {
		ws.Naming.LikelyFrom = ""
	}
}
