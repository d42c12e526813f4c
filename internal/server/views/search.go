package views

import (
	"context"
	"fmt"

	"furrow/internal/core/access"
	"furrow/internal/core/search"
	"furrow/internal/core/workspace"
	"furrow/internal/server/authz"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// SearchWorkspaces reads a part of the workspaces that match.
func (s *Service) SearchWorkspaces(
	ctx context.Context, c access.Caller, orgName string, q search.WorkspaceQuery,
) (usecase.Slice[Workspace], error) {
	if err := search.CheckTerms(len(q.Tags) + len(q.WithoutTags) + len(q.RunStatuses)); err != nil {
		return usecase.Slice[Workspace]{}, err
	}
	return authz.ReadOrgAs(ctx, s.Env, c, access.OrgMember, orgName,
		func(tx *store.Tx, org access.Organization) (usecase.Slice[Workspace], error) {
			return SearchWorkspaces(tx, c, org, q)
		})
}

// SearchWorkspaces is Service.SearchWorkspaces within a transaction, for a caller known to belong to the organization.
func SearchWorkspaces(
	tx *store.Tx, c access.Caller, org access.Organization, q search.WorkspaceQuery,
) (found usecase.Slice[Workspace], err error) {
	matches, total, err := tx.SearchWorkspaces(c.Readable(org.ID), q)
	if err != nil {
		return found, fmt.Errorf("search the workspaces: %w", err)
	}
	for _, ws := range matches {
		found.Items = append(found.Items, Workspace{Workspace: ws, Org: org.Name})
	}
	found.Total = total
	return found, nil
}

// Runs reads a part of a workspace's runs that match, newest first.
func (s *Service) Runs(
	ctx context.Context, c access.Caller, ref authz.Ref, q search.RunQuery,
) (usecase.Slice[Run], error) {
	return authz.ReadWorkspace(ctx, s.Env, c, ref,
		func(tx *store.Tx, ws *workspace.Workspace) (usecase.Slice[Run], error) {
			q.WorkspaceID = ws.ID
			return searchRuns(tx, c, ws.OrgID, q)
		})
}

// OrganizationRuns reads a part of an organization's runs that match, newest first.
func (s *Service) OrganizationRuns(
	ctx context.Context, c access.Caller, orgName string, q search.RunQuery,
) (usecase.Slice[Run], error) {
	return authz.ReadOrg(ctx, s.Env, c, orgName, func(tx *store.Tx, orgID string) (usecase.Slice[Run], error) {
		return searchRuns(tx, c, orgID, q)
	})
}

func searchRuns(tx *store.Tx, c access.Caller, orgID string, q search.RunQuery) (found usecase.Slice[Run], err error) {
	if err := search.CheckTerms(len(q.WorkspaceNames) + len(q.Statuses) + len(q.Sources) + len(q.Operations)); err != nil {
		return found, err
	}
	runs, total, err := tx.SearchRuns(c.Readable(orgID), q)
	if err != nil {
		return found, fmt.Errorf("search the runs: %w", err)
	}
	found.Total = total
	found.Items, err = WithWorkspaces(tx, runs)
	return found, err
}
