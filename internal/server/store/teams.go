package store

import (
	"strings"

	"furrow/internal/core/access"
	"furrow/internal/core/ident"
)

const teamQuery = `SELECT id, org_id, name, secret, own_tokens, duties, created_at FROM teams WHERE `

// scanTeam reads all of a team but its groups.
func scanTeam(rows *resultRows) (t access.Team, err error) {
	var duties string
	err = rows.Scan(&t.ID, &t.OrgID, &t.Name, &t.Secret, &t.MembersManageTokens, &duties, instant{&t.CreatedAt})
	for duty := range strings.FieldsSeq(duties) {
		t.Duties = append(t.Duties, access.Right(duty))
	}
	return t, err
}

func (tx *Tx) teams(where string, args ...any) ([]access.Team, error) {
	teams, err := collect(tx, scanTeam, teamQuery+where+` ORDER BY lower(name)`, args...)
	if err != nil || len(teams) == 0 {
		return nil, err
	}
	groups := map[string][]string{}
	_, err = collect(tx, func(rows *resultRows) (id string, err error) {
		var name string
		err = rows.Scan(&id, &name)
		groups[id] = append(groups[id], name)
		return id, err
	}, `SELECT team_id, name FROM team_groups WHERE team_id IN (SELECT id FROM teams WHERE `+where+
		`) ORDER BY name`, args...)
	for i := range teams {
		teams[i].OIDCGroups = groups[teams[i].ID]
	}
	return teams, err
}

// SaveTeam stores a team.
func (tx *Tx) SaveTeam(t access.Team) error {
	duties := ""
	for _, duty := range t.Duties {
		duties += string(duty) + " "
	}
	if err := tx.exec(
		`INSERT INTO teams (id, org_id, name, secret, own_tokens, duties, created_at) VALUES ($1, $2, $3, $4, $5, $6, $7)
		ON CONFLICT (id) DO UPDATE SET name = $3, secret = $4, own_tokens = $5, duties = $6`,
		t.ID, t.OrgID, t.Name, t.Secret, t.MembersManageTokens, duties, t.CreatedAt.UnixMilli(),
	); err != nil {
		return err
	}
	if err := tx.exec(`DELETE FROM team_groups WHERE team_id = $1`, t.ID); err != nil {
		return err
	}
	for _, group := range t.OIDCGroups {
		const query = `INSERT INTO team_groups (team_id, name) VALUES ($1, $2) ON CONFLICT DO NOTHING`
		if err := tx.exec(query, t.ID, group); err != nil {
			return err
		}
	}
	return nil
}

// Team finds a team by ID.
func (tx *Tx) Team(id string) (access.Team, error) { return first(tx.teams(`id = $1`, id)) }

// TeamByName finds a team, whatever the case of its name.
func (tx *Tx) TeamByName(orgID, name string) (access.Team, error) {
	return first(tx.teams(`org_id = $1 AND lower(name) = lower($2)`, orgID, name))
}

// Teams lists an organization's teams, by name.
func (tx *Tx) Teams(orgID string) ([]access.Team, error) { return tx.teams(`org_id = $1`, orgID) }

// TeamsOf lists a user's teams in all organizations, by name.
func (tx *Tx) TeamsOf(userID string) ([]access.Team, error) {
	return tx.teams(`id IN (SELECT team_id FROM team_members WHERE user_id = $1)`, userID)
}

// TeamsJoinedByOIDC lists the teams that a user is in only because of their groups.
func (tx *Tx) TeamsJoinedByOIDC(userID string) ([]access.Team, error) {
	return tx.teams(`id IN (SELECT team_id FROM team_members WHERE user_id = $1 AND by_oidc)`, userID)
}

// TeamsForGroups lists the teams, in all organizations, that any of the OIDC groups is mapped to.
func (tx *Tx) TeamsForGroups(groups []string) ([]access.Team, error) {
	if len(groups) == 0 {
		return nil, nil
	}
	where := binding()
	list := where.list(groups)
	return tx.teams(`id IN (SELECT team_id FROM team_groups WHERE name IN `+list+`)`, where.args...)
}

// DeleteTeam deletes a team, with its grants and tokens.
func (tx *Tx) DeleteTeam(t access.Team) error {
	if err := tx.DeleteTokensOf(t.ID); err != nil {
		return err
	}
	if err := tx.exec(`DELETE FROM teams WHERE id = $1`, t.ID); err != nil {
		return err
	}
	return tx.dropTeamless(t.OrgID)
}

// dropTeamless ends the memberships that only groups had given, of those who are in no team any more.
func (tx *Tx) dropTeamless(orgID string) error {
	return tx.exec(`DELETE FROM memberships WHERE org_id = $1 AND by_oidc
		AND NOT EXISTS (SELECT 1 FROM team_members m JOIN teams t ON t.id = m.team_id
			WHERE t.org_id = $1 AND m.user_id = memberships.user_id)`, orgID)
}

// AddTeamMember puts a user in a team, and so in its organization. What a person adds outlasts sign-ins.
func (tx *Tx) AddTeamMember(t access.Team, userID string, byOIDC bool) error {
	if err := tx.AddMembership(t.OrgID, userID, byOIDC); err != nil {
		return err
	}
	return tx.exec(`INSERT INTO team_members (team_id, user_id, by_oidc) VALUES ($1, $2, $3)
		ON CONFLICT (team_id, user_id) DO UPDATE SET by_oidc = team_members.by_oidc AND $3`, t.ID, userID, byOIDC)
}

// RemoveTeamMember takes a user out of a team, and out of an organization that only their groups had put them in.
func (tx *Tx) RemoveTeamMember(t access.Team, userID string) error {
	if err := tx.exec(`DELETE FROM team_members WHERE team_id = $1 AND user_id = $2`, t.ID, userID); err != nil {
		return err
	}
	return tx.dropTeamless(t.OrgID)
}

func (tx *Tx) memberships(where string, args ...any) ([]access.Membership, error) {
	return collect(tx, func(rows *resultRows) (m access.Membership, err error) {
		err = rows.Scan(append([]any{&m.ID, &m.OrgID}, userFields(&m.User)...)...)
		return m, err
	}, `SELECT m.id, m.org_id, `+userColumns+` FROM memberships m JOIN users u ON u.id = m.user_id WHERE `+where+
		` ORDER BY lower(u.name)`, args...)
}

// AddMembership makes a user a member of an organization, unless they are one.
func (tx *Tx) AddMembership(orgID, userID string, byOIDC bool) error {
	return tx.exec(`INSERT INTO memberships (id, org_id, user_id, by_oidc) VALUES ($1, $2, $3, $4)
		ON CONFLICT (user_id, org_id) DO UPDATE SET by_oidc = memberships.by_oidc AND $4`, ident.New(
		"ou",
	), orgID, userID, byOIDC)
}

// Membership finds a membership by ID.
func (tx *Tx) Membership(id string) (access.Membership, error) {
	return first(tx.memberships(`m.id = $1`, id))
}

// MembershipOf finds a user's membership of an organization.
func (tx *Tx) MembershipOf(orgID, userID string) (access.Membership, error) {
	return first(tx.memberships(`m.org_id = $1 AND m.user_id = $2`, orgID, userID))
}

// Memberships lists an organization's memberships, by user name.
func (tx *Tx) Memberships(orgID string) ([]access.Membership, error) {
	return tx.memberships(`m.org_id = $1`, orgID)
}

// MembershipsInTeam lists the memberships of a team's users, by user name.
func (tx *Tx) MembershipsInTeam(t access.Team) ([]access.Membership, error) {
	return tx.memberships(`m.org_id = $1 AND m.user_id IN (SELECT user_id FROM team_members WHERE team_id = $2)`,
		t.OrgID, t.ID)
}

// DeleteMembership takes a user out of an organization whose teams they have left.
func (tx *Tx) DeleteMembership(id string) error {
	if err := tx.exec(`DELETE FROM memberships WHERE id = $1`, id); err != nil {
		return err
	}
	return tx.dropInvitations()
}

// dropInvitations forgets the addresses that are invited to nothing any more.
func (tx *Tx) dropInvitations() error {
	return tx.exec(`DELETE FROM users WHERE invited AND NOT EXISTS (SELECT 1 FROM memberships WHERE user_id = users.id)`)
}

// MoveMemberships gives one user the organizations and teams of another, and returns the IDs of those organizations.
func (tx *Tx) MoveMemberships(from, to string) ([]string, error) {
	orgIDs, err := column[string](tx, `SELECT org_id FROM memberships WHERE user_id = $1`, from)
	for _, statement := range []string{
		`UPDATE memberships SET user_id = $2 WHERE user_id = $1 AND org_id NOT IN (SELECT org_id FROM memberships WHERE ` +
			`user_id = $2)`,
		`UPDATE team_members SET user_id = $2 WHERE user_id = $1 AND team_id NOT IN (SELECT team_id FROM team_members ` +
			`WHERE user_id = $2)`,
	} {
		if err == nil {
			err = tx.exec(statement, from, to)
		}
	}
	return orgIDs, err
}
