package authz

import (
	"errors"
	"fmt"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/workspace"
	"furrow/internal/server/store"
)

// RequireProject returns an error unless the project is of the organization, and the caller may put workspaces in it.
func RequireProject(tx *store.Tx, c access.Caller, orgID, id string) error {
	project, err := tx.Project(id)
	if err == nil && project.OrgID != orgID {
		err = store.ErrNotFound
	}
	if err == nil {
		err = c.Require(access.Admin, project.Scope())
	}
	if errors.Is(err, access.ErrHidden) && project.IsDefault() {
		return fault.New(fault.Forbidden,
			"creating a workspace needs admin access to its project, and %s has none to the default project; "+
				"name another project, or ask an admin to create the workspace",
			c.Name)
	}
	return NameNotFound(err, "project %q", id)
}

// MayAbandon returns an error unless the caller may forget a workspace whatever it manages.
func MayAbandon(tx *store.Tx, c access.Caller, ws *workspace.Workspace) error {
	org, err := tx.Organization(ws.OrgID)
	if err != nil || ws.NothingToDestroy() || org.AllowForceDelete || c.Can(access.OrgOwner, org.Scope()) {
		return err
	}
	return fault.New(fault.Forbidden,
		"workspace %s still manages resources, and only the organization's owners may leave those behind; destroy them first",
		ws.Name)
}

// MoveToProject needs admin access to both projects: a move changes who may use the workspace, and what it is given.
func MoveToProject(tx *store.Tx, c access.Caller, ws *workspace.Workspace, id string) error {
	if !c.Can(access.Admin, access.Scope{Org: ws.OrgID, Project: ws.ProjectID}) {
		return fault.New(fault.Forbidden,
			"moving workspace %s needs admin access to its project, and %s has that only to the workspace", ws.Name, c.Name)
	}
	// The lock keeps the project from being deleted meanwhile.
	if err := tx.LockOrganization(ws.OrgID); err != nil {
		return fmt.Errorf("lock the organization: %w", err)
	}
	ws.ProjectID = id
	return RequireProject(tx, c, ws.OrgID, id)
}
