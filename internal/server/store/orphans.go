package store

import (
	"slices"

	"furrow/internal/core/workspace"
)

// unexamined stands for the name of a workspace that was removed before orphans were recorded. No name looks like it.
const unexamined = "?"

// RecordOrphan notes whether a removed workspace has left resources behind, so that a new one of its name can be told.
func (tx *Tx) RecordOrphan(ws *workspace.Workspace) error {
	name := ""
	if ws.LeftResources() {
		name = ws.Name
	}
	return tx.exec(`UPDATE workspaces SET orphan_name = $2 WHERE id = $1`, ws.ID, nullable(name))
}

// Orphan finds the newest removed workspace of the name that left resources behind.
func (tx *Tx) Orphan(orgID, name string) (*workspace.Workspace, error) {
	older, err := tx.workspaces(`org_id = $1 AND orphan_name = $2`, orgID, unexamined)
	if err != nil {
		return nil, err
	}
	for _, ws := range older {
		if tx.Damage(ws.ID) != nil {
			continue
		}
		if err := tx.RecordOrphan(ws); err != nil {
			return nil, err
		}
	}
	found, err := tx.intactWorkspaces(tx.workspaces(`org_id = $1 AND orphan_name = $2`, orgID, name))
	slices.SortFunc(found, func(a, b *workspace.Workspace) int { return b.CreatedAt.Compare(a.CreatedAt) })
	return first(found, err)
}

// ForgetOrphans stops offering the states of the removed workspaces of a name. They are still kept.
func (tx *Tx) ForgetOrphans(orgID, name string) error {
	return tx.exec(`UPDATE workspaces SET orphan_name = NULL WHERE org_id = $1 AND orphan_name = $2`, orgID, name)
}
