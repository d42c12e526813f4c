package workspaces

import (
	"context"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/protocol"
	"furrow/internal/server/documents"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
	"furrow/internal/server/variables"
	"furrow/internal/server/views"
)

// CreateModule makes the workspace in which a module's tests run, for an admin of its project.
func (s *Service) CreateModule(
	ctx context.Context, c access.Caller, orgName string, m protocol.NewModule,
) (created views.Workspace, err error) {
	if err := m.Validate(); err != nil {
		return created, err
	}
	err = s.Store.Update(ctx, func(tx *store.Tx) error {
		ws, err := documents.NewWorkspace(s.Env, tx, c, orgName, m.Workspace())
		if err != nil {
			return err
		}
		created = views.Workspace{Workspace: ws, Org: orgName}
		created.TestedModule = &m.RegistryModule
		if m.Project != "" {
			project, err := variables.FindSetProject(tx, c, ws.OrgID, m.Project)
			if err != nil {
				return err
			}
			created.ProjectID = project.Project
		}
		if err := documents.RequireNew(tx, c, ws); err != nil {
			return err
		}
		if id, err := usecase.Optional(tx.WorkspaceID(ws.OrgID, created.Name)); id != "" || err != nil {
			if err != nil {
				return err
			}
			return fault.New(fault.Invalid, "the name %s has already been taken: there is a workspace %s", m, created.Name)
		}
		if err := s.RecordAudit(tx, c, created.Scope(), "module.create", created.Name, ""); err != nil {
			return err
		}
		return documents.AddWorkspace(s.Env, tx, c, ws)
	})
	return created, err
}
