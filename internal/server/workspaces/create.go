package workspaces

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/ident"
	"furrow/internal/protocol"
	"furrow/internal/server/authz"
	"furrow/internal/server/documents"
	"furrow/internal/server/policies"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
	"furrow/internal/server/views"
)

// CreateWorkspace makes a CLI-driven workspace.
func (s *Service) CreateWorkspace(
	ctx context.Context, c access.Caller, orgName, name string, settings SettingsChange,
) (created views.Workspace, err error) {
	if err := ident.CheckName(name); err != nil {
		return created, err
	}
	err = s.Store.Update(ctx, func(tx *store.Tx) error {
		ws, err := documents.NewWorkspace(s.Env, tx, c, orgName, name)
		if err != nil {
			return err
		}
		created = views.Workspace{Workspace: ws, Org: orgName}
		ws.ProjectID = cmp.Or(settings.ProjectID, ws.ProjectID)
		changed, invalid := settings.applyTo(ws)
		// A caller who may not create the workspace is told that first.
		if err := documents.RequireNew(tx, c, ws); err != nil {
			return err
		}
		if invalid != nil {
			return invalid
		}
		if err := ws.Retag(settings.Tags); err != nil {
			return err
		}
		if err := checkPoolSetting(tx, ws, settings); err != nil {
			return err
		}
		if err := policies.CheckEscape(tx, c, nil, ws); err != nil {
			return err
		}
		namesakeID, err := usecase.Optional(tx.WorkspaceID(ws.OrgID, name))
		if err != nil {
			return fmt.Errorf("look for a workspace of the same name: %w", err)
		}
		if namesakeID != "" {
			return fault.New(fault.Invalid, "the name %s has already been taken", name)
		}
		if err := s.RecordAudit(tx, c, ws.Scope(), "workspace.create", name, strings.Join(changed, ", ")); err != nil {
			return err
		}
		return documents.AddWorkspace(s.Env, tx, c, ws)
	})
	return created, err
}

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
			project, err := authz.ReadableProject(tx, c, ws.OrgID, m.Project)
			if err != nil {
				return err
			}
			created.ProjectID = project.ID
		}
		if err := documents.RequireNew(tx, c, ws); err != nil {
			return err
		}
		namesakeID, err := usecase.Optional(tx.WorkspaceID(ws.OrgID, created.Name))
		if err != nil {
			return fmt.Errorf("look for a workspace of the same name: %w", err)
		}
		if namesakeID != "" {
			return fault.New(fault.Invalid, "the name %s has already been taken: there is a workspace %s", m, created.Name)
		}
		if err := s.RecordAudit(tx, c, created.Scope(), "module.create", created.Name, ""); err != nil {
			return err
		}
		return documents.AddWorkspace(s.Env, tx, c, ws)
	})
	return created, err
}
