package account

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/ident"
	"furrow/internal/protocol"
	"furrow/internal/server/authz"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// teamFor finds a team that the caller can see.
func teamFor(tx *store.Tx, c access.Caller, ref authz.Ref) (access.Team, error) {
	team, err := authz.LookUp(tx, c, ref, tx.Team, tx.TeamByName)
	if err == nil && !c.Sees(team) {
		err = access.ErrHidden
	}
	return team, authz.NameNotFound(err, "team %q", ref.Name+ref.ID)
}

// teamIn finds a team of an organization by its ID or else its name.
func teamIn(tx *store.Tx, c access.Caller, orgID, key string) (access.Team, error) {
	team, err := usecase.Optional(tx.Team(key))
	if err == nil && team.OrgID != orgID {
		team, err = tx.TeamByName(orgID, key)
	}
	if err == nil && !c.Sees(team) {
		err = access.ErrHidden
	}
	return team, authz.NameNotFound(err, "team %q", key)
}

func describeTeam(tx *store.Tx, c access.Caller, t access.Team) (protocol.Team, error) {
	org, err := tx.Organization(t.OrgID)
	if err != nil {
		return protocol.Team{}, fmt.Errorf("read the organization: %w", err)
	}
	grant, err := usecase.Optional(tx.GrantOf(t.ID, t.OrgID))
	if err != nil {
		return protocol.Team{}, fmt.Errorf("read the team's grant: %w", err)
	}
	if t.IsOwners() {
		grant.Level = access.LevelAdmin
		t.Duties = access.OrgPermissions()
	}
	members, err := tx.MembershipsInTeam(t)
	return protocol.Team{
		ID:                  t.ID,
		Organization:        org.Name,
		Name:                t.Name,
		Secret:              t.Secret,
		MembersManageTokens: t.MembersManageTokens,
		OIDCGroups:          t.OIDCGroups,
		Duties:              t.Duties,
		Level:               grant.Level,
		CreatedAt:           t.CreatedAt,
		Members: describeAll(members, func(m access.Membership) protocol.Member {
			return describeMember(m, org.Name)
		}),
		Manageable: c.Can(t.Needs(access.ManageTeams), org.Scope()),
		Joinable:   c.Can(t.Needs(access.ManageMembers), org.Scope()),
	}, err
}

// Teams lists the teams that the caller can see, by name.
func (s *Teams) Teams(ctx context.Context, c access.Caller, orgName string) ([]protocol.Team, error) {
	return authz.ReadOrg(ctx, s.Env, c, orgName, func(tx *store.Tx, orgID string) ([]protocol.Team, error) {
		teams, err := tx.Teams(orgID)
		if err != nil {
			return nil, fmt.Errorf("read the teams: %w", err)
		}
		all := []protocol.Team{}
		for _, team := range teams {
			if !c.Sees(team) {
				continue
			}
			described, err := describeTeam(tx, c, team)
			if err != nil {
				return nil, fmt.Errorf("describe team %s: %w", team.Name, err)
			}
			all = append(all, described)
		}
		return all, nil
	})
}

// Team reads a team.
func (s *Teams) Team(ctx context.Context, c access.Caller, ref authz.Ref) (protocol.Team, error) {
	return usecase.View(ctx, s.Env, func(tx *store.Tx) (protocol.Team, error) {
		team, err := teamFor(tx, c, ref)
		if err != nil {
			return protocol.Team{}, err
		}
		return describeTeam(tx, c, team)
	})
}

// changeTeam checks that the caller has the duty for a team, and lets fn change it.
func (s *Teams) changeTeam(
	ctx context.Context, c access.Caller, duty access.Right, ref authz.Ref, fn func(*store.Tx, access.Team) error,
) error {
	return s.Store.Update(ctx, func(tx *store.Tx) error {
		team, err := authz.Relock(tx, func() (access.Team, error) {
			return teamFor(tx, c, ref)
		}, func(t access.Team) string { return t.OrgID })
		if err != nil {
			return err
		}
		if err := c.Require(team.Needs(duty), team.Scope()); err != nil {
			return err
		}
		return fn(tx, team)
	})
}

// editTeam applies a change to the team, except for its level, which is a grant.
func editTeam(c access.Caller, t *access.Team, change protocol.TeamChange) (done usecase.Edits, err error) {
	usecase.Edit(&done, "name", &t.Name, change.Name)
	usecase.Edit(&done, "secret", &t.Secret, change.Secret)
	usecase.Edit(&done, "membersManageTokens", &t.MembersManageTokens, change.MembersManageTokens)
	for _, duty := range slices.Sorted(maps.Keys(change.Duties)) {
		if err := access.CheckOrgPermission(duty); err != nil {
			return nil, err
		}
		if given := change.Duties[duty]; given != (t.IsOwners() || slices.Contains(t.Duties, duty)) {
			t.Duties = slices.DeleteFunc(t.Duties, func(d access.Right) bool { return d == duty })
			if given {
				t.Duties = append(t.Duties, duty)
			}
			done = append(done, fmt.Sprintf("%s=%t", duty, given))
			err = c.Require(access.ManageAccess, t.Scope())
		}
	}
	slices.Sort(t.Duties)
	if t.IsOwners() && len(done) > 0 {
		return nil, fault.New(fault.Invalid, "only the members and OIDC groups of the team %s can change", access.OwnersTeam)
	}
	if change.OIDCGroups != nil {
		groups := slices.Compact(slices.Sorted(slices.Values(*change.OIDCGroups)))
		if !slices.Equal(groups, slices.Sorted(slices.Values(t.OIDCGroups))) {
			t.OIDCGroups = groups
			done = append(done, fmt.Sprintf("oidcGroups=%q", groups))
		}
	}
	if err != nil {
		return done, err
	}
	return done, t.Validate()
}

func (s *Teams) saveTeam(
	tx *store.Tx, c access.Caller, team access.Team, change protocol.TeamChange, action string,
) (none protocol.Team, err error) {
	former := team.Name
	done, err := editTeam(c, &team, change)
	if err != nil {
		return none, err
	}
	twin, err := usecase.Optional(tx.TeamByName(team.OrgID, team.Name))
	if err != nil {
		return none, fmt.Errorf("look up the team: %w", err)
	}
	if twin.ID != "" && twin.ID != team.ID {
		return none, authz.Taken("team", team.Name)
	}
	if err := tx.SaveTeam(team); err != nil {
		return none, fmt.Errorf("save the team: %w", err)
	}
	if err := s.RecordAudit(tx, c, team.Scope(), action, cmp.Or(former, team.Name), done.String()); err != nil {
		return none, fmt.Errorf("write the audit event: %w", err)
	}
	saved, err := describeTeam(tx, c, team)
	if err != nil || change.Level == nil || *change.Level == saved.Level {
		return saved, err
	}
	saved.Level = *change.Level
	_, err = s.setGrant(tx, c, team, grantTarget{team.Scope(), saved.Organization}, saved.Level)
	return saved, err
}

// CreateTeam makes a team.
func (s *Teams) CreateTeam(
	ctx context.Context, c access.Caller, orgName string, change protocol.TeamChange,
) (created protocol.Team, err error) {
	err = authz.ChangeOrg(ctx, s.Env, c, access.ManageTeams, orgName, func(tx *store.Tx, org access.Organization) error {
		created, err = s.saveTeam(tx, c, access.Team{
			ID:        ident.New("team"),
			OrgID:     org.ID,
			CreatedAt: s.Now().UTC(),
		}, change, "team.create")
		return err
	})
	return created, err
}

// UpdateTeam changes a team.
func (s *Teams) UpdateTeam(
	ctx context.Context, c access.Caller, ref authz.Ref, change protocol.TeamChange,
) (changed protocol.Team, err error) {
	err = s.changeTeam(ctx, c, access.ManageTeams, ref, func(tx *store.Tx, team access.Team) error {
		changed, err = s.saveTeam(tx, c, team, change, "team.update")
		return err
	})
	return changed, err
}

// DeleteTeam deletes a team, with its grants and tokens.
func (s *Teams) DeleteTeam(ctx context.Context, c access.Caller, ref authz.Ref) error {
	return s.changeTeam(ctx, c, access.ManageTeams, ref, func(tx *store.Tx, team access.Team) error {
		if team.IsOwners() {
			return fault.New(fault.Invalid, "the team %s cannot be deleted", team.Name)
		}
		if err := tx.DeleteTeam(team); err != nil {
			return fmt.Errorf("delete the team: %w", err)
		}
		if err := tx.WakeBorrowersOfOutputs(team.OrgID, team.OrgID, s.Now()); err != nil {
			return fmt.Errorf("wake the workspaces that borrow outputs: %w", err)
		}
		return s.RecordAudit(tx, c, team.Scope(), "team.delete", team.Name, "")
	})
}
