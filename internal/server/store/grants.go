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

// LoadRights fills in the organizations, teams and levels of a user or a team.
func (tx *Tx) LoadRights(c *access.Caller) (err error) {
	ids := `($1)`
	if c.Kind == access.KindUser {
		ids = `(SELECT team_id FROM team_members WHERE user_id = $1)`
		c.Member, err = column[string](tx, `SELECT org_id FROM memberships WHERE user_id = $1`, c.ID)
		if err != nil {
			return err
		}
	}
	teams, err := collect(tx, scanTeam, teamQuery+`id IN `+ids, c.ID)
	if err != nil {
		return err
	}
	grants, err := tx.grants(`team_id IN `+ids, c.ID)
	c.Join(teams, grants)
	return err
}

// grantedTo returns a subquery for the IDs of all that the caller's teams were given read access to, or more.
func grantedTo(c access.Caller, args []any) (string, []any) {
	teams, args := inList(args, append([]string{""}, c.Teams...))
	return `(SELECT target_id FROM grants WHERE level <> 'outputs' AND team_id IN ` + teams + `)`, args
}

// readable returns a condition that holds for those rows of workspaces, known to the query as table,
// that the caller may read, and args with its values added. The query itself must select the organization.
func readable(c access.Caller, orgID, table string, args []any) (string, []any) {
	if c.Can(access.Read, access.Scope{Org: orgID}) {
		return "TRUE", args
	}
	granted, args := grantedTo(c, args)
	return `(` + table + `.project_id IN ` + granted + ` OR ` + table + `.id IN ` + granted + `)`, args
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
