// Package twins looks for renames that lack renamedFrom. Twins are a new workspace and an old workspace whose document
// is gone, which have the same source and inputs.
package twins

import (
	"cmp"
	"fmt"
	"slices"

	"furrow/internal/core/access"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/store"
)

// Finder looks for the twins of one apply. It writes nothing.
type Finder struct {
	Tx     *store.Tx
	Caller access.Caller
	OrgID  string
	// Declared reports whether the apply declares a workspace.
	Declared func(name string) bool
	// Suspects are old workspaces to compare with, besides those that are pruned or in the sets of the new ones.
	Suspects []*workspace.Workspace
}

// Pair is a new workspace, and the old ones that it may be. The likeliest comes first.
type Pair struct {
	New *workspace.Workspace
	Old []*workspace.Workspace
}

// Find returns a pair for each of the created workspaces that has a twin.
func (f Finder) Find(created []*workspace.Workspace) (pairs []Pair, err error) {
	unmatched := slices.DeleteFunc(created, func(ws *workspace.Workspace) bool { return !ws.Spec.Declared() })
	if len(unmatched) == 0 {
		return nil, nil
	}
	byWork, err := f.undeclaredByWork(unmatched)
	if err != nil {
		return nil, err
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
			pairs = append(pairs, Pair{New: ws, Old: slices.Clone(byWork[work])})
			oldNames[ws.Name] = byWork[work][0].Name
			// The next of several equal workspaces is paired with the next old one.
			byWork[work] = append(byWork[work][1:], byWork[work][0])
			found = true
		}
	}
	return pairs, nil
}

// undeclaredByWork returns the workspaces with resources that are being pruned, or that the sets of
// the new workspaces no longer declare, by what they run.
func (f Finder) undeclaredByWork(created []*workspace.Workspace) (map[string][]*workspace.Workspace, error) {
	found, err := f.Tx.DeletingWorkspaces(f.OrgID)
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
	found = slices.Concat(found, f.Suspects)
	slices.SortFunc(found, func(x, y *workspace.Workspace) int { return cmp.Compare(x.Name, y.Name) })
	byWork := map[string][]*workspace.Workspace{}
	for _, ws := range slices.CompactFunc(found, func(x, y *workspace.Workspace) bool { return x.ID == y.ID }) {
		// An apply that is under way may have made resources that no state shows yet.
		empty := ws.NothingToDestroy() && !ws.Dirty
		if !empty && !f.Declared(ws.Name) && f.Caller.Can(access.Read, ws.Scope()) {
			work := ws.Spec.Work()
			byWork[work] = append(byWork[work], ws)
		}
	}
	return byWork, nil
}

// membersOf reads the workspaces that belong to a set, those of its stacks included.
func (f Finder) membersOf(set string) ([]*workspace.Workspace, error) {
	members, err := f.Tx.WorkspacesInSet(f.OrgID, set)
	if err != nil {
		return nil, fmt.Errorf("list the set's workspaces: %w", err)
	}
	docs, err := f.Tx.DocumentsInSet(f.OrgID, set)
	if err != nil {
		return nil, fmt.Errorf("list the set's documents: %w", err)
	}
	for _, doc := range docs {
		if doc.Kind != protocol.KindStack {
			continue
		}
		children, err := f.Tx.StackWorkspaces(f.OrgID, doc.Name)
		if err != nil {
			return nil, fmt.Errorf("list the stack's workspaces: %w", err)
		}
		members = append(members, children...)
	}
	return members, nil
}
