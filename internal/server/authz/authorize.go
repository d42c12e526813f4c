// Package authz finds what a request names, and checks that its caller has the right to it.
package authz

import (
	"fmt"

	"furrow/internal/core/access"
	"furrow/internal/core/workspace"
	"furrow/internal/server/store"
)

// Authorize returns an error unless the caller has the right on the workspace.
// Pass the error through NameNotFound, so that a hidden workspace looks like a missing one.
func Authorize(tx *store.Tx, c access.Caller, right access.Right, ws *workspace.Workspace) error {
	if c.Kind == access.KindRun && c.Run.Org == ws.OrgID && c.Run.Workspace != ws.ID {
		return authorizeRemoteRead(tx, c.Run, right, ws)
	}
	return c.Require(right, ws.Scope())
}

// AuthorizeID is Authorize for a record that names its workspace by ID. The workspace may have been removed.
func AuthorizeID(tx *store.Tx, c access.Caller, right access.Right, workspaceID string) (*workspace.Workspace, error) {
	ws, err := tx.WorkspaceOrPlaceholder(workspaceID)
	if err != nil {
		return nil, fmt.Errorf("read the workspace: %w", err)
	}
	if damage := tx.Damage(ws.ID); damage != nil && c.Kind == access.KindRun {
		// The workspace's sharing settings are lost, and the engine could take a refusal for an empty state.
		return nil, &store.DamageError{Label: ws.ID}
	}
	if err := Authorize(tx, c, right, ws); err != nil {
		return ws, err
	}
	return ws, tx.Damage(ws.ID)
}

// OrgFor finds an organization on which the caller has the right.
func OrgFor(tx *store.Tx, c access.Caller, right access.Right, name string) (access.Organization, error) {
	org, err := tx.OrganizationByName(name)
	if err == nil {
		err = c.Require(right, org.Scope())
	}
	return org, NameNotFound(err, "organization %q", name)
}
