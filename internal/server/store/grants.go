package store

import (
	"time"

	"furrow/internal/core/access"
)

func (tx *Tx) grants(where string, args ...any) ([]access.Grant, error) {
	return collect(tx, func(rows *resultRows) (g access.Grant, err error) {
		err = rows.Scan(&g.ID, &g.OrgID, &g.TeamID, &g.Target, &g.Level)
		return g, err
	}, `SELECT id, org_id, team_id, target_id, level FROM grants WHERE `+where, args...)
}

// SaveGrant stores a grant.
func (tx *Tx) SaveGrant(g access.Grant) error {
	return tx.exec(`INSERT INTO grants (id, org_id, team_id, target_id, level) VALUES ($1, $2, $3, $4, $5)
		ON CONFLICT (id) DO UPDATE SET level = $5`,
		g.ID, g.OrgID, g.TeamID, g.Target, string(g.Level))
}

// Grant finds a grant by ID.
func (tx *Tx) Grant(id string) (access.Grant, error) { return first(tx.grants(`id = $1`, id)) }

// GrantOf finds a team's grant on an organization, project or workspace.
func (tx *Tx) GrantOf(teamID, target string) (access.Grant, error) {
	return first(tx.grants(`team_id = $1 AND target_id = $2`, teamID, target))
}

// GrantsOn lists the grants on an organization, project or workspace itself.
func (tx *Tx) GrantsOn(target string) ([]access.Grant, error) {
	return tx.grants(`target_id = $1 ORDER BY id`, target)
}

// GrantsIn lists the grants on an organization and on all within it.
func (tx *Tx) GrantsIn(orgID string) ([]access.Grant, error) {
	return tx.grants(`team_id IN (SELECT id FROM teams WHERE org_id = $1) ORDER BY id`, orgID)
}

// DeleteGrant deletes a grant.
func (tx *Tx) DeleteGrant(id string) error { return tx.exec(`DELETE FROM grants WHERE id = $1`, id) }

// Holdings are the rows that the rights of a user or a team follow from.
type Holdings struct {
	// OrgIDs are the organizations of which a user is a member.
	OrgIDs []string
	Teams  []access.Team
	Grants []access.Grant
}

// UserHoldings reads a user's memberships, their teams, and the grants of those.
func (tx *Tx) UserHoldings(userID string) (Holdings, error) {
	found, err := tx.holdings(`(SELECT team_id FROM team_members WHERE user_id = $1)`, userID)
	if err != nil {
		return found, err
	}
	found.OrgIDs, err = column[string](tx, `SELECT org_id FROM memberships WHERE user_id = $1`, userID)
	return found, err
}

// TeamHoldings reads a team and its grants.
func (tx *Tx) TeamHoldings(teamID string) (Holdings, error) { return tx.holdings(`($1)`, teamID) }

func (tx *Tx) holdings(teamIDs, id string) (found Holdings, err error) {
	found.Teams, err = collect(tx, scanTeam, teamQuery+`id IN `+teamIDs, id)
	if err != nil {
		return found, err
	}
	found.Grants, err = tx.grants(`team_id IN `+teamIDs, id)
	return found, err
}

// granted returns a subquery for the IDs of the projects and workspaces that a filter admits by their grants.
func (c *clauses) granted(visible access.Filter) string {
	levels := make([]string, len(visible.Levels))
	for i, level := range visible.Levels {
		levels[i] = string(level)
	}
	return `(SELECT target_id FROM grants WHERE level IN ` + c.list(levels) +
		` AND team_id IN ` + c.list(visible.Teams) + `)`
}

// inOrganization begins a condition on the table workspaces: those that a filter admits.
// The organization's ID is $1.
func inOrganization(visible access.Filter) *clauses {
	where := binding(visible.OrgID)
	where.require("workspaces.org_id = $1")
	where.require("workspaces.name IS NOT NULL")
	where.admitted(visible)
	return where
}

// admitted requires that a filter admits the row of the table workspaces.
func (c *clauses) admitted(visible access.Filter) {
	if !visible.All {
		granted := c.granted(visible)
		c.require(`(workspaces.project_id IN ` + granted + ` OR workspaces.id IN ` + granted + `)`)
	}
}

// WakeBorrowersOfOutputs makes due the dependents for which a changed grant on an organization, a project or a
// workspace may begin or end a loan of outputs: those within the target, and those with an upstream within it.
func (tx *Tx) WakeBorrowersOfOutputs(orgID, target string, now time.Time) error {
	tx.notify(orgID, TopicDue)
	return tx.exec(`UPDATE workspaces SET due_at = $4 WHERE id IN (
		SELECT l.workspace_id FROM links l
		JOIN workspaces down ON down.id = l.workspace_id
		JOIN workspaces up ON up.org_id = l.org_id AND up.name = l.name
		WHERE l.org_id = $1 AND l.kind = $2 AND $3 IN (l.org_id, up.project_id, up.id, down.project_id, down.id))`,
		orgID, string(ToWorkspace), target, now.UnixMilli())
}
