package views

import (
	"context"
	"fmt"
	"slices"

	"furrow/internal/core/access"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/authz"
	"furrow/internal/server/inputs"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// Workspace is a workspace with its organization's name.
type Workspace struct {
	*workspace.Workspace
	Org string
}

// WithOrg adds the name of its organization to a workspace.
func WithOrg(tx *store.Tx, ws *workspace.Workspace) (Workspace, error) {
	org, err := tx.Organization(ws.OrgID)
	if err != nil {
		return Workspace{}, fmt.Errorf("read the organization: %w", err)
	}
	return Workspace{Workspace: ws, Org: org.Name}, nil
}

// ReadableNamed finds workspaces by name. It leaves out those that are missing, or that the caller may not read.
func ReadableNamed(tx *store.Tx, c access.Caller, orgID string, names []string) ([]*workspace.Workspace, error) {
	found, err := tx.WorkspacesNamed(orgID, names)
	if err != nil {
		return nil, fmt.Errorf("find the workspaces: %w", err)
	}
	return slices.DeleteFunc(found, func(ws *workspace.Workspace) bool { return !c.Can(access.Read, ws.Scope()) }), nil
}

// workspacePage is smaller than other pages, since each workspace comes with its history of checks.
const workspacePage = 50

// Workspaces reads Workspace documents.
func (s *Service) Workspaces() usecase.Collection[protocol.Workspace] {
	return usecase.Collection[protocol.Workspace]{
		Kind: protocol.KindWorkspace,
		Get:  s.getWorkspace,
		List: s.listWorkspaces,
	}
}

func (s *Service) getWorkspace(ctx context.Context, c access.Caller, org, name string) (protocol.Workspace, error) {
	describe := func(tx *store.Tx, ws *workspace.Workspace) (protocol.Workspace, error) {
		return DescribeWorkspace(s.Env, tx, c, ws)
	}
	return authz.ReadListed(ctx, s.Env, c, authz.Ref{Org: org, Name: name}, describe)
}

func (s *Service) listWorkspaces(
	ctx context.Context, c access.Caller, org, after string, labels map[string]string,
) (protocol.Page[protocol.Workspace], error) {
	return authz.ReadOrg(ctx, s.Env, c, org, func(tx *store.Tx, orgID string) (protocol.Page[protocol.Workspace], error) {
		var page protocol.Page[protocol.Workspace]
		found, err := tx.WorkspacesAfter(c.Readable(orgID), after, workspacePage)
		if err != nil {
			return page, fmt.Errorf("list the workspaces: %w", err)
		}
		if len(found) == workspacePage {
			page.Next = found[workspacePage-1].Name
		}
		found = slices.DeleteFunc(found, func(ws *workspace.Workspace) bool {
			return !workspace.HasLabels(ws.Labels, labels)
		})
		page.Items, err = s.describeWorkspaces(tx, c, found)
		return page, err
	})
}

// Overview is what a workspace's page shows, from one snapshot.
type Overview struct {
	Workspace
	// Shown is the status as the native API gives it.
	Shown *protocol.WorkspaceStatus
	// Sync comes from the spec, or else from a profile.
	Sync *workspace.Sync
	// Runs and Versions count the workspace's runs and state versions.
	Runs, Versions int
}

// Overview reads a workspace, even a damaged one, for its page.
func (s *Service) Overview(ctx context.Context, c access.Caller, ref authz.Ref) (Overview, error) {
	return authz.ReadListed(ctx, s.Env, c, ref, func(tx *store.Tx, ws *workspace.Workspace) (Overview, error) {
		return s.overview(tx, c, ws)
	})
}

func (s *Service) overview(tx *store.Tx, c access.Caller, ws *workspace.Workspace) (o Overview, err error) {
	o.Workspace, err = WithOrg(tx, ws)
	if err != nil {
		return o, err
	}
	described, err := DescribeWorkspace(s.Env, tx, c, ws)
	if err != nil {
		return o, err
	}
	o.Shown = described.Status
	o.Sync, err = inputs.LoadSync(tx, ws)
	switch {
	case store.IsDamage(err):
		o.Shown.Phase = workspace.Failed
		o.Shown.Reason = workspace.ReasonDamaged
		o.Shown.Message = workspace.DamageMessage(err)
	case err != nil:
		return o, fmt.Errorf("read the sync settings: %w", err)
	}
	o.Runs, err = tx.CountRuns(ws.ID)
	if err != nil {
		return o, fmt.Errorf("count the runs: %w", err)
	}
	o.Versions, err = tx.CountStateVersions(ws.ID)
	if err != nil {
		return o, fmt.Errorf("count the state versions: %w", err)
	}
	return o, nil
}
