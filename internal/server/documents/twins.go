package documents

import (
	"cmp"
	"fmt"
	"slices"

	"furrow/internal/core/access"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
)

// twinFinder looks for renames that lack renamedFrom. Twins are a new workspace and an old workspace whose document
// is gone, which have the same source and inputs.
type twinFinder struct {
	*batch
	// suspects are old workspaces to compare with, besides those that are pruned or in the sets of the new ones.
	suspects []*workspace.Workspace
}

// find marks both of each pair of twins, so that neither the second copy nor the destroy goes ahead unattended.
func (f *twinFinder) find(created []*workspace.Workspace) error {
	unmatched := slices.DeleteFunc(created, func(ws *workspace.Workspace) bool { return !ws.Spec.Declared() })
	if len(unmatched) == 0 {
		return nil
	}
	byWork, err := f.undeclaredByWork(unmatched)
	if err != nil {
		return err
	}
	// A dependent that was renamed with its upstream equals its old self only once that pair is known.
	oldNames := workspace.Renames{}
	for found := true; found; {
		found = false
		for _, ws := range unmatched {
			work := oldNames.Spec(ws.Spec).Work()
			if _, done := oldNames[ws.Name]; done || len(byWork[work]) == 0 {
				continue
			}
			if err := f.pairTwins(ws, byWork[work]); err != nil {
				return err
			}
			// The next of several equal workspaces is paired with the next old one.
			byWork[work] = append(byWork[work][1:], byWork[work][0])
			oldNames[ws.Name] = ws.Naming.LikelyFrom
			found = true
		}
	}
	return nil
}

// pairTwins joins a new workspace to the first of its old twins. The destroy of every old twin then waits.
func (f *twinFinder) pairTwins(ws *workspace.Workspace, old []*workspace.Workspace) error {
	ws.Naming.LikelyFrom = old[0].Name
	f.warn("workspace %s has the source and inputs of %s, so its first plan waits; "+
		"if it is the same workspace, add `renamedFrom: %[2]s` to its spec",
		ws.Name, old[0].Name)
	for i, twin := range old {
		err := f.amend(twin.ID, func(twin *workspace.Workspace) {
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

// undeclaredByWork returns the workspaces with resources that are being pruned, or that the sets of
// the new workspaces no longer declare, by what they run.
func (f *twinFinder) undeclaredByWork(created []*workspace.Workspace) (map[string][]*workspace.Workspace, error) {
	found, err := f.tx.DeletingWorkspaces(f.orgID)
	if err != nil {
		return nil, fmt.Errorf("list the workspaces that are being deleted: %w", err)
	}
	found = slices.DeleteFunc(found, func(ws *workspace.Workspace) bool { return !ws.Deletion.Gated })
	searched := map[string]bool{"": true}
	for _, ws := range created {
		if searched[ws.ApplySet] {
			continue
		}
		searched[ws.ApplySet] = true
		members, err := f.membersOf(ws.ApplySet)
		if err != nil {
			return nil, err
		}
		// A workspace that a person is deleting by name was not left behind.
		found = append(found, slices.DeleteFunc(members, func(ws *workspace.Workspace) bool { return ws.Deletion != nil })...)
	}
	found = slices.Concat(found, f.suspects)
	slices.SortFunc(found, func(x, y *workspace.Workspace) int { return cmp.Compare(x.Name, y.Name) })
	byWork := map[string][]*workspace.Workspace{}
	for _, ws := range slices.CompactFunc(found, func(x, y *workspace.Workspace) bool { return x.ID == y.ID }) {
		// An apply that is under way may have made resources that no state shows yet.
		empty := ws.NothingToDestroy() && !ws.Dirty
		if !empty && !f.declared[workspaceKey(ws.Name)] && f.caller.Can(access.Read, ws.Scope()) {
			work := ws.Spec.Work()
			byWork[work] = append(byWork[work], ws)
		}
	}
	return byWork, nil
}

// membersOf reads the workspaces that belong to a set, those of its stacks included.
func (f *twinFinder) membersOf(set string) ([]*workspace.Workspace, error) {
	members, err := f.tx.WorkspacesInSet(f.orgID, set)
	if err != nil {
		return nil, fmt.Errorf("list the set's workspaces: %w", err)
	}
	docs, err := f.tx.DocumentsInSet(f.orgID, set)
	if err != nil {
		return nil, fmt.Errorf("list the set's documents: %w", err)
	}
	for _, doc := range docs {
		if doc.Kind != protocol.KindStack {
			continue
		}
		children, err := f.tx.StackWorkspaces(f.orgID, doc.Name)
		if err != nil {
			return nil, fmt.Errorf("list the stack's workspaces: %w", err)
		}
		members = append(members, children...)
	}
	return members, nil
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
