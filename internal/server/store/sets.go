package store

import "furrow/internal/core/workspace"

// These links let a workspace be found by what its sealed body says.
const (
	// ToFormerName names what the workspace was called, and ToFirstName what its module knows it as.
	ToFormerName LinkKind = "formerName"
	ToFirstName  LinkKind = "firstName"
	// ToKeeper names a set that has the workspace's document, and does not own it.
	ToKeeper LinkKind = "keeper"
)

// Renames reads the former names of an organization's workspaces.
func (tx *Tx) Renames(orgID string) (workspace.Renames, error) {
	renames := workspace.Renames{}
	_, err := collect(tx, func(rows *resultRows) (former string, err error) {
		var present string
		err = rows.Scan(&former, &present)
		renames[former] = present
		return former, err
	}, `SELECT l.name, w.name FROM links l JOIN workspaces w ON w.id = l.workspace_id WHERE l.org_id = $1 AND l.kind = $2`,
		orgID, string(ToFormerName))
	return renames, err
}

// DeletingWorkspaces reads the workspaces that are being deleted.
func (tx *Tx) DeletingWorkspaces(orgID string) ([]*workspace.Workspace, error) {
	return tx.workspaces(`org_id = $1 AND deleting AND name IS NOT NULL ORDER BY name`, orgID)
}

// WorkspacesKeptBy reads the workspaces that a set, or one beneath it, has applied without owning them.
func (tx *Tx) WorkspacesKeptBy(orgID, set string) ([]*workspace.Workspace, error) {
	const kept = `SELECT workspace_id, name AS apply_set FROM links WHERE org_id = $1 AND kind = $3`
	return tx.workspaces(
		`id IN (SELECT workspace_id FROM (`+kept+`) kept WHERE `+inSet+`) ORDER BY name`, orgID, set,
		string(ToKeeper),
	)
}
