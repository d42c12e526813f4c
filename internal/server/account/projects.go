package account

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/ident"
	"furrow/internal/protocol"
	"furrow/internal/server/authz"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

func describeProject(p access.Project, orgName string) protocol.Project {
	return protocol.Project{
		ID:           p.ID,
		Organization: orgName,
		Name:         p.Name,
		Description:  p.Description,
		Default:      p.IsDefault(),
		CreatedAt:    p.CreatedAt,
		Scope:        p.Scope(),
	}
}

// ProjectFor finds a project on which the caller has the right. For access.OrgMember, it is enough to have access to
// one of the project's workspaces.
func ProjectFor(tx *store.Tx, c access.Caller, right access.Right, ref authz.Ref) (access.Project, error) {
	p, err := authz.LookUp(tx, c, ref, tx.Project, tx.ProjectByName)
	if err == nil {
		err = authorizeProject(tx, c, right, p)
	}
	return p, authz.NameNotFound(err, "project %q", ref.Name+ref.ID)
}

func authorizeProject(tx *store.Tx, c access.Caller, right access.Right, p access.Project) error {
	if c.Can(access.Read, p.Scope()) {
		return c.Require(right, p.Scope())
	}
	visible, err := tx.Projects(c.Readable(p.OrgID))
	switch {
	case err != nil:
		return fmt.Errorf("read the projects: %w", err)
	case !slices.ContainsFunc(visible, func(other access.Project) bool { return other.ID == p.ID }):
		return access.ErrHidden
	case right != access.OrgMember:
		return c.Lacks(right, p.Scope())
	}
	return nil
}

// Projects lists the projects that the caller can see, by name.
func (s *Organizations) Projects(ctx context.Context, c access.Caller, orgName string) ([]protocol.Project, error) {
	return authz.ReadOrg(ctx, s.Env, c, orgName, func(tx *store.Tx, orgID string) ([]protocol.Project, error) {
		projects, err := tx.Projects(c.Readable(orgID))
		return describeAll(projects, func(p access.Project) protocol.Project { return describeProject(p, orgName) }), err
	})
}

// Project reads a project.
func (s *Organizations) Project(ctx context.Context, c access.Caller, ref authz.Ref) (protocol.Project, error) {
	return usecase.View(ctx, s.Env, func(tx *store.Tx) (protocol.Project, error) {
		p, err := ProjectFor(tx, c, access.OrgMember, ref)
		if err != nil {
			return protocol.Project{}, err
		}
		org, err := tx.Organization(p.OrgID)
		return describeProject(p, org.Name), err
	})
}

func (s *Organizations) saveProject(
	tx *store.Tx, c access.Caller, p access.Project, change protocol.ProjectChange, action string,
) (none protocol.Project, err error) {
	var done usecase.Edits
	former := p.Name
	usecase.Edit(&done, "name", &p.Name, change.Name)
	usecase.Edit(&done, "description", &p.Description, change.Description)
	if err := access.CheckGroupName(p.Name); err != nil {
		return none, err
	}
	if err := access.CheckText("description", p.Description); err != nil {
		return none, err
	}
	twin, err := usecase.Optional(tx.ProjectByName(p.OrgID, p.Name))
	if err != nil {
		return none, fmt.Errorf("look up the project: %w", err)
	}
	if twin.ID != "" && twin.ID != p.ID {
		return none, authz.Taken("project", p.Name)
	}
	if err := tx.SaveProject(p); err != nil {
		return none, fmt.Errorf("save the project: %w", err)
	}
	org, err := tx.Organization(p.OrgID)
	if err != nil {
		return none, fmt.Errorf("read the organization: %w", err)
	}
	return describeProject(p, org.Name), s.RecordAudit(tx, c, p.Scope(), action, cmp.Or(former, p.Name), done.String())
}

// CreateProject makes a project.
func (s *Organizations) CreateProject(
	ctx context.Context, c access.Caller, orgName string, change protocol.ProjectChange,
) (created protocol.Project, err error) {
	err = authz.ChangeOrg(ctx, s.Env, c, access.Admin, orgName, func(tx *store.Tx, org access.Organization) error {
		created, err = s.saveProject(tx, c, access.Project{
			ID:        ident.New("prj"),
			OrgID:     org.ID,
			CreatedAt: s.Now().UTC(),
		}, change, "project.create")
		return err
	})
	return created, err
}

func (s *Organizations) changeProject(
	ctx context.Context, c access.Caller, ref authz.Ref, fn func(*store.Tx, access.Project) error,
) error {
	return s.Store.Update(ctx, func(tx *store.Tx) error {
		p, err := authz.Relock(tx, func() (access.Project, error) {
			return ProjectFor(tx, c, access.Admin, ref)
		}, func(p access.Project) string { return p.OrgID })
		if err != nil {
			return err
		}
		return fn(tx, p)
	})
}

// UpdateProject changes a project.
func (s *Organizations) UpdateProject(
	ctx context.Context, c access.Caller, ref authz.Ref, change protocol.ProjectChange,
) (changed protocol.Project, err error) {
	err = s.changeProject(ctx, c, ref, func(tx *store.Tx, p access.Project) error {
		changed, err = s.saveProject(tx, c, p, change, "project.update")
		return err
	})
	return changed, err
}

// DeleteProject deletes a project that has no workspaces.
func (s *Organizations) DeleteProject(ctx context.Context, c access.Caller, ref authz.Ref) error {
	return s.changeProject(ctx, c, ref, func(tx *store.Tx, p access.Project) error {
		left, err := tx.CountWorkspacesIn(p.ID)
		switch {
		case err != nil:
			return err
		case p.IsDefault():
			return fault.New(fault.Invalid, "project %s is the default, and cannot be deleted", p.Name)
		case left > 0:
			return fault.New(fault.Conflict, "project %s still has workspaces (%d); move or delete them first", p.Name, left)
		}
		if err := tx.DeleteProject(p.ID); err != nil {
			return fmt.Errorf("delete the project: %w", err)
		}
		return s.RecordAudit(tx, c, p.Scope(), "project.delete", p.Name, "")
	})
}
