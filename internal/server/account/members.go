package account

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/protocol"
	"furrow/internal/server/authz"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

func describeMember(m access.Membership, orgName string) protocol.Member {
	return protocol.Member{ID: m.ID, Organization: orgName, User: describeUser(m.User)}
}

// describeMembers describes memberships of one organization, with those of their teams that the caller can see.
func describeMembers(
	tx *store.Tx, c access.Caller, orgID string, members ...access.Membership,
) ([]protocol.Member, error) {
	org, err := tx.Organization(orgID)
	if err != nil {
		return nil, fmt.Errorf("read the organization: %w", err)
	}
	teams, err := tx.Teams(orgID)
	if err != nil {
		return nil, fmt.Errorf("read the teams: %w", err)
	}
	teamsOf := map[string][]protocol.TeamName{}
	for _, team := range slices.DeleteFunc(teams, func(t access.Team) bool { return !c.Sees(t) }) {
		inTeam, err := tx.MembershipsInTeam(team)
		if err != nil {
			return nil, fmt.Errorf("read the team's members: %w", err)
		}
		for _, m := range inTeam {
			teamsOf[m.ID] = append(teamsOf[m.ID], protocol.TeamName{ID: team.ID, Name: team.Name})
		}
	}
	return describeAll(members, func(m access.Membership) protocol.Member {
		member := describeMember(m, org.Name)
		member.Teams = teamsOf[m.ID]
		return member
	}), nil
}

func describeOneMember(tx *store.Tx, c access.Caller, m access.Membership) (protocol.Member, error) {
	all, err := describeMembers(tx, c, m.OrgID, m)
	if err != nil {
		return protocol.Member{}, err
	}
	return all[0], nil
}

// Members lists an organization's members, by name.
func (s *Teams) Members(ctx context.Context, c access.Caller, orgName string) ([]protocol.Member, error) {
	return authz.ReadOrg(ctx, s.Env, c, orgName, func(tx *store.Tx, orgID string) ([]protocol.Member, error) {
		members, err := tx.Memberships(orgID)
		if err != nil {
			return nil, fmt.Errorf("read the members: %w", err)
		}
		return describeMembers(tx, c, orgID, members...)
	})
}

// findPerson finds a user by name, by email address, or by the ID of their membership of the organization.
func findPerson(tx *store.Tx, orgID, key string) (access.User, error) {
	if m, err := usecase.Optional(tx.Membership(key)); err != nil || m.OrgID == orgID {
		return m.User, err
	}
	user, err := tx.UserByName(key)
	if !errors.Is(err, store.ErrNotFound) {
		return user, err
	}
	users, err := tx.UsersByEmail(key)
	switch {
	case err != nil:
		return user, fmt.Errorf("look up the email address: %w", err)
	case len(users) == 0:
		return user, store.ErrNotFound
	case len(users) > 1:
		return user, fault.New(fault.Invalid, "several users have the address %s; give a user's name", key)
	}
	return users[0], nil
}

func memberFor(tx *store.Tx, c access.Caller, right access.Right, ref authz.Ref) (access.Membership, error) {
	m, err := authz.LookUp(tx, c, ref, tx.Membership, func(orgID, key string) (access.Membership, error) {
		user, err := findPerson(tx, orgID, key)
		if err != nil {
			return access.Membership{}, err
		}
		return tx.MembershipOf(orgID, user.ID)
	})
	if err == nil {
		err = c.Require(right, access.Scope{Org: m.OrgID})
	}
	return m, authz.NameNotFound(err, "member %q", ref.Name+ref.ID)
}

// Member reads a membership.
func (s *Teams) Member(ctx context.Context, c access.Caller, ref authz.Ref) (protocol.Member, error) {
	return usecase.View(ctx, s.Env, func(tx *store.Tx) (protocol.Member, error) {
		m, err := memberFor(tx, c, access.OrgMember, ref)
		if err != nil {
			return protocol.Member{}, err
		}
		return describeOneMember(tx, c, m)
	})
}

// AddMember makes a user a member of an organization, and of some of its teams.
func (s *Teams) AddMember(
	ctx context.Context, c access.Caller, orgName string, req protocol.MemberRequest,
) (added protocol.Member, err error) {
	err = authz.ChangeOrg(ctx, s.Env, c, access.ManageMembers, orgName, func(tx *store.Tx, org access.Organization) error {
		user, err := s.findOrInvite(tx, org.ID, req.User)
		if err != nil {
			return err
		}
		if err := tx.AddMembership(org.ID, user.ID, false); err != nil {
			return fmt.Errorf("add the membership: %w", err)
		}
		if err := s.RecordAudit(tx, c, org.Scope(), "member.add", user.Name, ""); err != nil {
			return fmt.Errorf("write the audit event: %w", err)
		}
		for _, key := range req.Teams {
			team, err := teamIn(tx, c, org.ID, key)
			if err == nil {
				err = s.join(tx, c, team, user)
			}
			if err != nil {
				return err
			}
		}
		m, err := tx.MembershipOf(org.ID, user.ID)
		if err == nil {
			added, err = describeOneMember(tx, c, m)
		}
		return err
	})
	return added, err
}

func (s *Teams) join(tx *store.Tx, c access.Caller, team access.Team, user access.User) error {
	if err := c.Require(team.Needs(access.ManageMembers), team.Scope()); err != nil {
		return err
	}
	if err := tx.AddTeamMember(team, user.ID, false); err != nil {
		return fmt.Errorf("add the team member: %w", err)
	}
	return s.RecordAudit(tx, c, team.Scope(), "team.add-member", team.Name, user.Name)
}

func (s *Teams) leave(tx *store.Tx, c access.Caller, team access.Team, user access.User) error {
	if err := c.Require(team.Needs(access.ManageMembers), team.Scope()); err != nil {
		return err
	}
	members, err := tx.MembershipsInTeam(team)
	if err != nil {
		return fmt.Errorf("read the team's members: %w", err)
	}
	if !slices.ContainsFunc(members, func(m access.Membership) bool { return m.User.ID == user.ID }) {
		return fault.New(fault.Invalid, "%s is not in the team %s", user.Name, team.Name)
	}
	othersRemain := slices.ContainsFunc(members, func(m access.Membership) bool {
		return m.User.ID != user.ID && !m.User.Disabled
	})
	// A site admin may remove the last owner, since a site admin can always make another.
	if team.IsOwners() && !c.SiteAdmin && !user.Disabled && !othersRemain {
		return fault.New(fault.Conflict, "%s is the organization's last owner; add another first", user.Name)
	}
	if err := tx.RemoveTeamMember(team, user.ID); err != nil {
		return fmt.Errorf("remove the team member: %w", err)
	}
	return s.RecordAudit(tx, c, team.Scope(), "team.remove-member", team.Name, user.Name)
}

// ChangeMembers adds users to a team, and so to its organization, and removes others from the team.
func (s *Teams) ChangeMembers(
	ctx context.Context, c access.Caller, ref authz.Ref, change protocol.MembersChange,
) (changed protocol.Team, err error) {
	err = s.changeTeam(ctx, c, access.ManageMembers, ref, func(tx *store.Tx, team access.Team) error {
		for _, key := range change.Add {
			user, err := s.findOrInvite(tx, team.OrgID, key)
			if err == nil {
				err = s.join(tx, c, team, user)
			}
			if err != nil {
				return err
			}
		}
		for _, key := range change.Remove {
			user, err := findPerson(tx, team.OrgID, key)
			if err == nil {
				err = s.leave(tx, c, team, user)
			}
			if err != nil {
				return authz.NameNotFound(err, "user %q", key)
			}
		}
		changed, err = describeTeam(tx, c, team)
		return err
	})
	return changed, err
}

// RemoveMember takes a user out of an organization and all its teams.
func (s *Teams) RemoveMember(ctx context.Context, c access.Caller, ref authz.Ref) error {
	return s.Store.Update(ctx, func(tx *store.Tx) error {
		m, err := authz.Relock(tx, func() (access.Membership, error) {
			return memberFor(tx, c, access.ManageMembers, ref)
		}, func(m access.Membership) string { return m.OrgID })
		if err != nil {
			return err
		}
		teams, err := tx.TeamsOf(m.User.ID)
		if err != nil {
			return fmt.Errorf("read the user's teams: %w", err)
		}
		for _, team := range slices.DeleteFunc(teams, func(t access.Team) bool { return t.OrgID != m.OrgID }) {
			if err := s.leave(tx, c, team, m.User); err != nil {
				return err
			}
		}
		if err := tx.DeleteMembership(m.ID); err != nil {
			return fmt.Errorf("delete the membership: %w", err)
		}
		return s.RecordAudit(tx, c, access.Scope{Org: m.OrgID}, "member.remove", m.User.Name, "")
	})
}
