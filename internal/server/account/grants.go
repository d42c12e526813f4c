package account

import (
	"cmp"
	"context"
	"errors"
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

// grantTarget is the organization, project or workspace that a grant is on.
type grantTarget struct {
	access.Scope
	name string
}

// right returns what it takes to change the grants on the target.
func (t grantTarget) right() access.Right {
	if t.ID() == t.Org {
		return access.ManageAccess
	}
	return access.Admin
}

// findTarget finds an organization, a project or a workspace by its ID.
func findTarget(tx *store.Tx, id string) (grantTarget, error) {
	ws, err := usecase.Optional(tx.WorkspaceOrPlaceholder(id))
	if err != nil {
		return grantTarget{}, fmt.Errorf("read the workspace: %w", err)
	}
	if ws != nil && !ws.Removed {
		return grantTarget{ws.Scope(), ws.Name}, nil
	}
	if p, err := tx.Project(id); !errors.Is(err, store.ErrNotFound) {
		return grantTarget{p.Scope(), p.Name}, err
	}
	org, err := tx.Organization(id)
	return grantTarget{org.Scope(), org.Name}, err
}

func describeGrant(g access.Grant, team access.Team, on grantTarget) protocol.Grant {
	return protocol.Grant{
		ID:     g.ID,
		Team:   protocol.TeamName{ID: team.ID, Name: team.Name},
		Level:  g.Level,
		On:     on.Noun(),
		Target: on.name,
		Scope:  on.Scope,
	}
}

// showGrant describes a grant to those who may change it, and to its team. To others it is hidden.
func showGrant(tx *store.Tx, c access.Caller, g access.Grant) (protocol.Grant, error) {
	team, err := tx.Team(g.TeamID)
	if err != nil {
		return protocol.Grant{}, fmt.Errorf("read the team: %w", err)
	}
	on, err := findTarget(tx, g.Target)
	if err == nil && !slices.Contains(c.Teams, team.ID) && (!c.Sees(team) || !c.Can(on.right(), on.Scope)) {
		err = store.ErrNotFound
	}
	return describeGrant(g, team, on), err
}

func showGrants(tx *store.Tx, c access.Caller, grants []access.Grant) ([]protocol.Grant, error) {
	shown := []protocol.Grant{}
	for _, g := range grants {
		one, err := showGrant(tx, c, g)
		if errors.Is(err, store.ErrNotFound) {
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("describe grant %s: %w", g.ID, err)
		}
		shown = append(shown, one)
	}
	slices.SortFunc(shown, func(a, b protocol.Grant) int {
		return cmp.Or(cmp.Compare(a.Team.Name, b.Team.Name), cmp.Compare(a.On, b.On), cmp.Compare(a.Target, b.Target))
	})
	return shown, nil
}

// Grants lists those of an organization's grants that the caller can see, by team.
func (s *Teams) Grants(ctx context.Context, c access.Caller, orgName string) ([]protocol.Grant, error) {
	return authz.ReadOrg(ctx, s.Env, c, orgName, func(tx *store.Tx, orgID string) ([]protocol.Grant, error) {
		grants, err := tx.GrantsIn(orgID)
		if err != nil {
			return nil, fmt.Errorf("read the grants: %w", err)
		}
		return showGrants(tx, c, grants)
	})
}

// targetFor finds a project or a workspace, as noun says, on which the caller has the right.
func targetFor(tx *store.Tx, c access.Caller, right access.Right, noun, id string) (grantTarget, error) {
	on, err := findTarget(tx, id)
	if err == nil && on.Noun() != noun {
		err = store.ErrNotFound
	} else if err == nil {
		err = c.Require(right, on.Scope)
	}
	return on, authz.NameNotFound(err, "%s %q", noun, id)
}

// GrantsOn lists the grants that the caller can see on a project or a workspace. The noun says which the ID names.
func (s *Teams) GrantsOn(ctx context.Context, c access.Caller, noun, id string) ([]protocol.Grant, error) {
	return usecase.View(ctx, s.Env, func(tx *store.Tx) ([]protocol.Grant, error) {
		if _, err := targetFor(tx, c, access.Read, noun, id); err != nil {
			return nil, err
		}
		grants, err := tx.GrantsOn(id)
		if err != nil {
			return nil, fmt.Errorf("read the grants: %w", err)
		}
		return showGrants(tx, c, grants)
	})
}

func grantFor(tx *store.Tx, c access.Caller, id string) (shown protocol.Grant, err error) {
	g, err := tx.Grant(id)
	if err == nil {
		shown, err = showGrant(tx, c, g)
	}
	return shown, authz.NameNotFound(err, "grant %q", id)
}

// ReadGrant reads a grant.
func (s *Teams) ReadGrant(ctx context.Context, c access.Caller, id string) (protocol.Grant, error) {
	return usecase.View(ctx, s.Env, func(tx *store.Tx) (protocol.Grant, error) { return grantFor(tx, c, id) })
}

// setGrant replaces the level that a team has on a target. An empty level revokes the grant.
func (s *Teams) setGrant(
	tx *store.Tx, c access.Caller, team access.Team, on grantTarget, level access.Level,
) (none protocol.Grant, err error) {
	if err := c.Require(on.right(), on.Scope); err != nil {
		return none, err
	}
	if team.IsOwners() {
		return none, fault.New(fault.Invalid, "the team %s has every right already, and keeps it", team.Name)
	}
	if err := tx.LockOrganization(team.OrgID); err != nil {
		return none, fmt.Errorf("lock the organization: %w", err)
	}
	old, err := usecase.Optional(tx.GrantOf(team.ID, on.ID()))
	if err != nil {
		return none, fmt.Errorf("read the team's grant: %w", err)
	}
	g := access.Grant{
		ID:     cmp.Or(old.ID, ident.New("grant")),
		OrgID:  team.OrgID,
		TeamID: team.ID,
		Target: on.ID(),
		Level:  level,
	}
	action := "grant.set"
	if level == "" {
		action = "grant.revoke"
		err = tx.DeleteGrant(g.ID)
	} else {
		if err := level.Validate(); err != nil {
			return none, err
		}
		err = tx.SaveGrant(g)
	}
	if err != nil {
		return none, fmt.Errorf("change the grant: %w", err)
	}
	if err := tx.WakeBorrowersOfOutputs(team.OrgID, on.ID(), s.Now()); err != nil {
		return protocol.Grant{}, fmt.Errorf("wake the workspaces that borrow outputs: %w", err)
	}
	detail := fmt.Sprintf("team %s: %s on the %s", team.Name, cmp.Or(level, old.Level), on.Noun())
	return describeGrant(g, team, on), s.RecordAudit(tx, c, on.Scope, action, on.name, detail)
}

// SetGrant gives a team a level, in place of any that it had on the same thing.
func (s *Teams) SetGrant(
	ctx context.Context, c access.Caller, orgName string, req protocol.GrantRequest,
) (set protocol.Grant, err error) {
	err = authz.ChangeOrg(ctx, s.Env, c, access.OrgMember, orgName, func(tx *store.Tx, org access.Organization) error {
		on, err := requestedTarget(tx, c, org, req)
		if err != nil {
			return err
		}
		if err := req.Level.Validate(); err != nil {
			return err
		}
		team, err := teamIn(tx, c, org.ID, req.Team)
		if err == nil {
			set, err = s.setGrant(tx, c, team, on, req.Level)
		}
		return err
	})
	return set, err
}

func requestedTarget(
	tx *store.Tx, c access.Caller, org access.Organization, req protocol.GrantRequest,
) (grantTarget, error) {
	switch {
	case req.Project != "" && req.Workspace != "":
		return grantTarget{}, fault.New(fault.Invalid, "give a project or a workspace, not both")
	case req.Project != "":
		p, err := ProjectFor(tx, c, access.Admin, authz.Ref{Org: org.Name, Name: req.Project})
		return grantTarget{p.Scope(), p.Name}, err
	case req.Workspace != "":
		ws, err := authz.Ref{Org: org.Name, Name: req.Workspace}.FindFor(tx, c, access.Admin, tx.Workspace)
		if err != nil {
			return grantTarget{}, err
		}
		return grantTarget{ws.Scope(), ws.Name}, nil
	}
	return grantTarget{org.Scope(), org.Name}, nil
}

// AddGrant gives a team a level on a project or a workspace, as noun says. The team must have no grant there yet.
func (s *Teams) AddGrant(
	ctx context.Context, c access.Caller, teamID, noun, id string, level access.Level,
) (added protocol.Grant, err error) {
	err = s.Store.Update(ctx, func(tx *store.Tx) error {
		on, err := authz.Relock(tx, func() (grantTarget, error) {
			return targetFor(tx, c, access.Admin, noun, id)
		}, func(t grantTarget) string { return t.Org })
		if err != nil {
			return err
		}
		if err := level.Validate(); err != nil {
			return err
		}
		team, err := teamIn(tx, c, on.Org, teamID)
		if err != nil {
			return err
		}
		old, err := usecase.Optional(tx.GrantOf(team.ID, id))
		if err != nil {
			return fmt.Errorf("read the team's grant: %w", err)
		}
		if old.ID != "" {
			return fault.New(fault.Invalid, "the team %s has access to %s already; change or remove %s",
				team.Name, on.name, old.ID)
		}
		added, err = s.setGrant(tx, c, team, on, level)
		return err
	})
	return added, err
}

// ChangeGrant gives a grant another level. An empty level revokes the grant.
func (s *Teams) ChangeGrant(
	ctx context.Context, c access.Caller, id string, level access.Level,
) (changed protocol.Grant, err error) {
	err = s.Store.Update(ctx, func(tx *store.Tx) error {
		g, err := authz.Relock(tx, func() (protocol.Grant, error) {
			return grantFor(tx, c, id)
		}, func(g protocol.Grant) string { return g.Scope.Org })
		if err != nil {
			return err
		}
		team := access.Team{ID: g.Team.ID, OrgID: g.Scope.Org, Name: g.Team.Name}
		changed, err = s.setGrant(tx, c, team, grantTarget{g.Scope, g.Target}, level)
		return err
	})
	return changed, err
}
