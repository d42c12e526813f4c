package authz

import (
	"fmt"

	"furrow/internal/core/access"
	"furrow/internal/core/workspace"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// WorkspaceIn finds a workspace of an organization by its ID, or else by its name. It checks no right.
func WorkspaceIn(tx *store.Tx, orgID, nameOrID string) (*workspace.Workspace, error) {
	ws, err := usecase.Optional(tx.Workspace(nameOrID))
	if err != nil {
		return nil, fmt.Errorf("read the workspace: %w", err)
	}
	if ws != nil && ws.OrgID == orgID && !ws.Removed {
		return ws, nil
	}
	id, err := tx.WorkspaceID(orgID, nameOrID)
	if err != nil {
		return nil, NameNotFound(err, "workspace %q", nameOrID)
	}
	ws, err = tx.Workspace(id)
	return ws, NameNotFound(err, "workspace %q", nameOrID)
}

// ProjectIn finds a project of an organization by its ID, or else by its name. It checks no right.
func ProjectIn(tx *store.Tx, orgID, nameOrID string) (access.Project, error) {
	project, err := usecase.Optional(tx.Project(nameOrID))
	if err != nil {
		return access.Project{}, fmt.Errorf("read the project: %w", err)
	}
	if project.OrgID == orgID {
		return project, nil
	}
	project, err = tx.ProjectByName(orgID, nameOrID)
	return project, NameNotFound(err, "project %q", nameOrID)
}

// ReadableProject is ProjectIn for a caller, who must be able to read the project.
func ReadableProject(tx *store.Tx, c access.Caller, orgID, nameOrID string) (access.Project, error) {
	project, err := ProjectIn(tx, orgID, nameOrID)
	if err != nil {
		return project, err
	}
	return project, NameNotFound(c.Require(access.Read, project.Scope()), "project %q", nameOrID)
}
