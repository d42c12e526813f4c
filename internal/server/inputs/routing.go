package inputs

import (
	"fmt"
	"slices"

	"furrow/internal/core/pool"
	"furrow/internal/core/resolve"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// poolRefusal says that the pool does not admit the workspace, and how to change that.
func poolRefusal(tx *store.Tx, p *pool.Pool, ws *workspace.Workspace) (*resolve.Blocker, error) {
	org, err := tx.Organization(ws.OrgID)
	if err != nil {
		return nil, fmt.Errorf("read the organization: %w", err)
	}
	inOrg := ""
	if org.Name != protocol.DefaultOrganization {
		inOrg = " --org " + org.Name
	}
	refusal := &resolve.Blocker{Reason: workspace.ReasonPoolRefused}
	if p.ID != pool.DefaultID || slices.Contains(p.Excluded, ws.ID) {
		refusal.Message = fmt.Sprintf("Pool %s does not admit this workspace. "+
			"An owner of the organization can run `furrow pool allow %[1]s --workspace %s%s`.", p.Name, ws.Name, inOrg)
		return refusal, nil
	}
	project, err := tx.Project(ws.ProjectID)
	if err != nil {
		return nil, fmt.Errorf("read the project: %w", err)
	}
	refusal.Message = fmt.Sprintf("Pool default is not lent to project %s, since its runs would get the workers' "+
		"own credentials. An owner of the organization can run `%s%s`. "+
		"A site admin can lend it to all projects with `furrow pool allow default --all-workspaces%[3]s`.",
		project.Name, pool.LendCommand(project.Name), inOrg)
	return refusal, nil
}

// DefaultPool returns the default pool as the server has it, with no organization and no loans.
func DefaultPool() *pool.Pool { return pool.Default("", nil) }

// WantedPool reads the pool that a workspace asks for, or returns nil if there is none by that name.
func WantedPool(tx *store.Tx, ws *workspace.Workspace) (*pool.Pool, error) {
	switch key := ws.WantedPool(); key {
	case "":
		return tx.DefaultPoolFor(ws.Scope())
	case ws.Spec.Pool:
		return usecase.Optional(tx.PoolByName(ws.OrgID, key))
	default:
		p, err := usecase.Optional(tx.Pool(key))
		if p != nil && p.OrgID != ws.OrgID {
			p = nil
		}
		return p, err
	}
}

// RouteToPool returns the ID of the pool that gets the workspace's jobs. A workspace that cannot have
// the pool that it asks for waits, since the default pool would run it with other credentials.
func RouteToPool(tx *store.Tx, ws *workspace.Workspace) (string, *resolve.Blocker, error) {
	p, err := WantedPool(tx, ws)
	if err != nil {
		return "", nil, err
	}
	if p == nil {
		message := fmt.Sprintf("Waiting for pool %s, which does not exist. "+
			"An owner of the organization can run `furrow pool create %[1]s --workspace %s`.", ws.WantedPool(), ws.Name)
		return pool.Nobody, &resolve.Blocker{Reason: workspace.ReasonMissingPool, Message: message}, nil
	}
	if !p.Admits(ws.ID, ws.ProjectID) {
		refusal, err := poolRefusal(tx, p, ws)
		return pool.Nobody, refusal, err
	}
	return p.ID, nil, nil
}
