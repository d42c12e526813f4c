package account

import (
	"fmt"
	"slices"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/signin"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// syncGroups puts a user in the teams that their OIDC groups are mapped to, and takes them out of
// those that earlier groups had put them in.
func syncGroups(env *usecase.Env, tx *store.Tx, user access.User, groups []string) error {
	wanted, err := tx.TeamsForGroups(groups)
	if err != nil {
		return fmt.Errorf("read the teams of the groups: %w", err)
	}
	current, err := tx.TeamsOf(user.ID)
	if err != nil {
		return fmt.Errorf("read the user's teams: %w", err)
	}
	joined, err := tx.TeamsJoinedByOIDC(user.ID)
	if err != nil {
		return fmt.Errorf("read the teams joined through groups: %w", err)
	}
	audit := func(action string, team access.Team) error {
		return env.RecordAudit(tx, asItself(user), team.Scope(), action, team.Name, user.Name+", by their OIDC groups")
	}
	for _, team := range without(wanted, current) {
		if err := tx.AddTeamMember(team, user.ID, true); err != nil {
			return fmt.Errorf("add the team member: %w", err)
		}
		if err := audit("team.add-member", team); err != nil {
			return err
		}
	}
	for _, team := range without(joined, wanted) {
		if err := tx.RemoveTeamMember(team, user.ID); err != nil {
			return fmt.Errorf("remove the team member: %w", err)
		}
		if err := audit("team.remove-member", team); err != nil {
			return err
		}
	}
	return nil
}

func without(teams, others []access.Team) []access.Team {
	return slices.DeleteFunc(slices.Clone(teams), func(t access.Team) bool {
		return slices.ContainsFunc(others, func(other access.Team) bool { return other.ID == t.ID })
	})
}

var errGroupsUnknown = fault.New(fault.Unauthenticated,
	"the identity provider did not say which groups you are in; try again, or see the server's log")

// checkGroupsKnown refuses a sign-in for which the provider sent no groups, if the user has joined teams through
// groups. Those memberships could then be neither confirmed nor fairly removed.
func checkGroupsKnown(tx *store.Tx, user access.User, id signin.Identity) error {
	if !id.GroupsUnknown {
		return nil
	}
	joined, err := tx.TeamsJoinedByOIDC(user.ID)
	if err == nil && len(joined) > 0 {
		return errGroupsUnknown
	}
	return err
}
