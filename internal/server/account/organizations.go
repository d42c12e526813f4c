package account

import (
	"context"
	"fmt"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/ident"
	"furrow/internal/protocol"
	"furrow/internal/server/authz"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// describeAll describes each of a query's rows.
func describeAll[Row, T any](rows []Row, describe func(Row) T) []T {
	all := make([]T, len(rows))
	for i, row := range rows {
		all[i] = describe(row)
	}
	return all
}

func describeOrg(org access.Organization) protocol.Organization {
	return protocol.Organization{
		ID:               org.ID,
		Name:             org.Name,
		Email:            org.Email,
		AllowForceDelete: org.AllowForceDelete,
		CreatedAt:        org.CreatedAt,
	}
}

// Organizations lists the organizations that the caller can see, by name.
func (s *Organizations) Organizations(ctx context.Context, c access.Caller) ([]protocol.Organization, error) {
	return usecase.View(ctx, s.Env, func(tx *store.Tx) ([]protocol.Organization, error) {
		orgs, err := tx.Organizations(c.Discoverable())
		return describeAll(orgs, describeOrg), err
	})
}

// Organization reads an organization.
func (s *Organizations) Organization(ctx context.Context, c access.Caller, name string) (protocol.Organization, error) {
	return authz.ReadOrgAs(ctx, s.Env, c, access.DiscoverOrg, name,
		func(_ *store.Tx, org access.Organization) (protocol.Organization, error) {
			return describeOrg(org), nil
		})
}

func editOrg(org *access.Organization, change protocol.OrganizationChange) (done usecase.Edits, err error) {
	usecase.Edit(&done, "name", &org.Name, change.Name)
	usecase.Edit(&done, "email", &org.Email, change.Email)
	usecase.Edit(&done, "allowForceDelete", &org.AllowForceDelete, change.AllowForceDelete)
	if err := ident.CheckName(org.Name); err != nil {
		return done, err
	}
	return done, access.CheckEmail(org.Email)
}

// CreateOrganization makes an organization, with the caller as its first owner.
func (s *Organizations) CreateOrganization(
	ctx context.Context, c access.Caller, change protocol.OrganizationChange,
) (protocol.Organization, error) {
	if err := c.Require(access.SiteAdmin, access.Scope{}); err != nil {
		return protocol.Organization{}, err
	}
	org := access.Organization{ID: ident.New("org"), CreatedAt: s.Now().UTC()}
	done, err := editOrg(&org, change)
	if err != nil {
		return protocol.Organization{}, err
	}
	return describeOrg(org), s.Store.Update(ctx, func(tx *store.Tx) error {
		added, err := tx.AddOrganization(org)
		if err != nil {
			return fmt.Errorf("add the organization: %w", err)
		}
		if !added {
			return authz.Taken("organization", org.Name)
		}
		if err := tx.AddTeamMember(access.Team{ID: access.OwnersTeamID(org.ID), OrgID: org.ID}, c.ID, false); err != nil {
			return fmt.Errorf("add the team member: %w", err)
		}
		return s.RecordAudit(tx, c, org.Scope(), "organization.create", org.Name, done.String())
	})
}

// keepDefault refuses to rename or delete the default organization.
func keepDefault(org access.Organization) error {
	if org.Name == protocol.DefaultOrganization {
		return fault.New(fault.Invalid,
			"the organization %s cannot be renamed or deleted: commands and the server's env file rely on it", org.Name)
	}
	return nil
}

// UpdateOrganization changes an organization.
func (s *Organizations) UpdateOrganization(
	ctx context.Context, c access.Caller, name string, change protocol.OrganizationChange,
) (changed protocol.Organization, err error) {
	err = authz.ChangeOrg(ctx, s.Env, c, access.OrgOwner, name, func(tx *store.Tx, old access.Organization) error {
		org := old
		done, err := editOrg(&org, change)
		changed = describeOrg(org)
		if err != nil || len(done) == 0 {
			return err
		}
		if org.Name != old.Name {
			if err := keepDefault(old); err != nil {
				return err
			}
			twin, err := usecase.Optional(tx.OrganizationByName(org.Name))
			if err != nil {
				return fmt.Errorf("look up the organization: %w", err)
			}
			if twin.ID != "" {
				return authz.Taken("organization", org.Name)
			}
		}
		if err := tx.UpdateOrganization(org); err != nil {
			return fmt.Errorf("save the organization: %w", err)
		}
		return s.RecordAudit(tx, c, org.Scope(), "organization.update", old.Name, done.String())
	})
	return changed, err
}

// DeleteOrganization deletes an organization that has no workspaces. The runs and states of its former
// workspaces go with it. Its audit events stay in the audit log of the whole server.
func (s *Organizations) DeleteOrganization(ctx context.Context, c access.Caller, name string) error {
	return authz.ChangeOrg(ctx, s.Env, c, access.OrgOwner, name, func(tx *store.Tx, org access.Organization) error {
		left, err := tx.WorkspacesAfter(c.Readable(org.ID), "", 1)
		if err != nil {
			return fmt.Errorf("look for workspaces: %w", err)
		}
		if err := keepDefault(org); err != nil {
			return err
		}
		if len(left) > 0 {
			return fault.New(fault.Conflict,
				"organization %s still has workspaces, %s for one; delete them first, which destroys or orphans their resources",
				name, left[0].Name)
		}
		if err := tx.DeleteOrganization(org.ID); err != nil {
			return fmt.Errorf("delete the organization: %w", err)
		}
		return s.RecordAudit(tx, c, access.Scope{}, "organization.delete", name, "")
	})
}
