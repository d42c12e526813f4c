package lending

import (
	"fmt"
	"slices"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// FindTeam returns a team that the caller may know of.
func FindTeam(tx *store.Tx, c access.Caller, orgID, name string) (access.Team, error) {
	team, err := usecase.Optional(tx.TeamByName(orgID, name))
	if err != nil {
		return team, fmt.Errorf("find the team: %w", err)
	}
	if team.ID == "" || !c.Sees(team) {
		return access.Team{}, fault.New(fault.Invalid, "there is no team %q; see `furrow team list`", name)
	}
	return team, nil
}

// MayLendTeam returns an error unless the caller may give the team's rights to a Repository. That is as much as making
// a token for the team, and takes the same right.
func MayLendTeam(c access.Caller, team access.Team) error {
	member := c.Kind == access.KindUser && slices.Contains(c.Teams, team.ID)
	if member && team.MembersManageTokens || c.Can(team.Needs(access.ManageTeams), team.Scope()) {
		return nil
	}
	return fault.New(fault.Forbidden,
		"whoever can merge would get the rights of team %s, and %s may not make a token for that team; "+
			"ask an owner of the organization to apply this document", team.Name, c.Name)
}
