package views

import (
	"furrow/internal/core/workspace"
	"furrow/internal/server/store"
)

// Workspace is a workspace with its organization's name.
type Workspace struct {
	*workspace.Workspace
	Org string
}

func WithOrg(tx *store.Tx, ws *workspace.Workspace) (Workspace, error) {
	org, err := tx.Organization(ws.OrgID)
	return Workspace{ws, org.Name}, err
}
