package hcpapi

import (
	"maps"
	"net/http"
	"slices"
	"strings"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/ptr"
	"furrow/internal/protocol"
)

// organizationAccess is a team's rights over its organization, by HCP's names.
type organizationAccess map[string]bool

// dutyNames gives each duty its name in organizationAccess.
func dutyNames() map[string]access.Right {
	return map[string]access.Right{
		"manage-policies": access.ManagePolicies, "manage-policy-overrides": access.OverridePolicies,
		"manage-run-tasks": access.ManageRunTasks, "manage-agent-pools": access.ManagePools,
		"manage-membership": access.ManageMembers, "manage-teams": access.ManageTeams,
		"manage-organization-access": access.ManageAccess, "access-secret-teams": access.SeeSecretTeams,
	}
}

func accessOf(t protocol.Team) organizationAccess {
	admin := t.Level.Includes(access.LevelAdmin)
	read := t.Level.Includes(access.LevelRead)
	rights := organizationAccess{
		"manage-workspaces": admin, "manage-projects": admin, "read-workspaces": read, "read-projects": read,
		// Nobody has rights over what Furrow lacks, whatever was asked for.
		"manage-modules": false, "manage-providers": false, "manage-vcs-settings": false, "delegate-policy-overrides": false,
	}
	for name, duty := range dutyNames() {
		rights[name] = slices.Contains(t.Duties, duty)
	}
	return rights
}

// applyTo turns the rights that were given into a change of a team that has a level.
func (given organizationAccess) applyTo(change *protocol.TeamChange, level access.Level) error {
	known, duties := accessOf(protocol.Team{}), dutyNames()
	change.Duties = map[access.Right]bool{}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if _, ok := known[name]; !ok && given[name] {
			return unsupported("organization-access." + name)
		}
		if duty, ok := duties[name]; ok {
			change.Duties[duty] = given[name]
		}
	}
	admin, err := given.pair("manage", level.Includes(access.LevelAdmin))
	if err != nil || admin {
		change.Level = new(access.LevelAdmin)
		return err
	}
	read, err := given.pair("read", level.Includes(access.LevelRead))
	switch {
	case !read && level == access.LevelOutputs:
		// HCP's rights cannot express this level, so a request that omits it does not revoke it.
	case !read:
		change.Level = new(access.Level(""))
	case !level.Includes(access.LevelRead) || level == access.LevelAdmin:
		change.Level = new(access.LevelRead)
	}
	return err
}

// pair returns the one value that a verb's right over workspaces and its right over projects share.
func (given organizationAccess) pair(verb string, now bool) (bool, error) {
	workspaces, hasWorkspaces := given[verb+"-workspaces"]
	projects, hasProjects := given[verb+"-projects"]
	switch {
	case hasWorkspaces && hasProjects && workspaces != projects:
		return false, fault.New(fault.Invalid,
			"a grant on an organization covers its projects and its workspaces alike; "+
				"give %[1]s-workspaces and %[1]s-projects the same value",
			verb)
	case hasWorkspaces || hasProjects:
		return workspaces || projects, nil
	}
	return now, nil
}

type teamAttributes struct {
	Name                *string            `json:"name"`
	Visibility          *string            `json:"visibility"`
	SSOTeamID           *string            `json:"sso-team-id"`
	MembersManageTokens *bool              `json:"allow-member-token-management"`
	Access              organizationAccess `json:"organization-access"`
}

func teamResource(t protocol.Team) resource {
	visibility := "organization"
	if t.Secret {
		visibility = "secret"
	}
	var users, memberships []string
	for _, m := range t.Members {
		memberships = append(memberships, m.ID)
		if !m.User.Invited {
			users = append(users, m.User.ID)
		}
	}
	return resource{
		Type: "teams", ID: t.ID,
		Attributes: struct {
			teamAttributes
			Users       int             `json:"users-count"`
			Permissions map[string]bool `json:"permissions"`
		}{
			teamAttributes{&t.Name, &visibility, new(strings.Join(t.OIDCGroups, ",")), &t.MembersManageTokens, accessOf(t)},
			len(users),
			map[string]bool{"can-destroy": t.Manageable && t.Name != access.OwnersTeam, "can-update-membership": t.Joinable},
		},
		Relationships: map[string]relationship{
			"organization":             related("organizations", t.Organization),
			"users":                    relatedAll("users", users...),
			"organization-memberships": relatedAll("organization-memberships", memberships...),
		},
	}
}

func teamIncludes(r *http.Request, teams ...protocol.Team) (included []resource) {
	for _, t := range teams {
		for _, m := range t.Members {
			if asksFor(r, "users") && !m.User.Invited {
				included = append(included, userResource(m.User))
			}
			if asksFor(r, "organization-memberships") {
				member := membershipResource(m)
				delete(member.Relationships, "teams") // They were not read.
				included = append(included, member)
			}
		}
	}
	return included
}

// decodeTeam reads a change to a team as it is now.
func decodeTeam(r *http.Request, now protocol.Team) (protocol.TeamChange, error) {
	req, err := decode[teamAttributes](r)
	if err != nil {
		return protocol.TeamChange{}, err
	}
	given := req.attributes
	change := protocol.TeamChange{Name: given.Name, MembersManageTokens: given.MembersManageTokens}
	if v := given.Visibility; v != nil {
		if err := fault.OneOf(*v, "secret", "organization"); err != nil {
			return change, err
		}
		change.Secret = new(*v == "secret")
	}
	if id := given.SSOTeamID; id != nil && *id != strings.Join(now.OIDCGroups, ",") {
		change.OIDCGroups = new(slices.DeleteFunc([]string{*id}, func(group string) bool { return group == "" }))
	}
	err = given.Access.applyTo(&change, now.Level)
	return change, err
}

func (a api) listTeams(w http.ResponseWriter, r *http.Request) error {
	teams, err := a.Teams.Teams(r.Context(), caller(r), r.PathValue("org"))
	if err != nil {
		return err
	}
	if err := onlyFilters(r, "filter[names]"); err != nil {
		return err
	}
	teams = slices.DeleteFunc(teams, func(t protocol.Team) bool {
		return !matchesFilter(r, "filter[names]", t.Name) || !matchesQuery(r, t.Name)
	})
	shown := pageOf(pagingOf(r), teams)
	return writePage(w, pagingOf(r), shown, len(teams), teamResource, teamIncludes(r, shown...)...)
}

func (a api) getTeam(w http.ResponseWriter, r *http.Request) error {
	team, err := a.Teams.Team(r.Context(), caller(r), byID(r))
	if err != nil {
		return err
	}
	return writeOne(w, http.StatusOK, teamResource(team), teamIncludes(r, team)...)
}

func (a api) createTeam(w http.ResponseWriter, r *http.Request) error {
	change, err := decodeTeam(r, protocol.Team{})
	if err != nil {
		return err
	}
	// These are HCP's defaults, which its clients expect.
	change.Secret = new(ptr.Deref(change.Secret, true))
	change.MembersManageTokens = new(ptr.Deref(change.MembersManageTokens, true))
	return answerWith(w, http.StatusCreated, teamResource)(a.Teams.CreateTeam(
		r.Context(), caller(r), r.PathValue("org"), change,
	))
}

func (a api) updateTeam(w http.ResponseWriter, r *http.Request) error {
	team, err := a.Teams.Team(r.Context(), caller(r), byID(r))
	if err != nil {
		return err
	}
	change, err := decodeTeam(r, team)
	if err != nil {
		return err
	}
	return answerWith(w, http.StatusOK, teamResource)(a.Teams.UpdateTeam(r.Context(), caller(r), byID(r), change))
}

func (a api) deleteTeam(w http.ResponseWriter, r *http.Request) error {
	return answerEmpty(w, a.Teams.DeleteTeam(r.Context(), caller(r), byID(r)))
}

// changeMembers adds or removes a team's members, which are given by user name or by membership.
func (a api) changeMembers(w http.ResponseWriter, r *http.Request) error {
	people, err := decodeIdentifiers(r)
	if err != nil {
		return err
	}
	change := protocol.MembersChange{Add: people}
	if r.Method == http.MethodDelete {
		change = protocol.MembersChange{Remove: people}
	}
	_, err = a.Teams.ChangeMembers(r.Context(), caller(r), byID(r), change)
	return answerEmpty(w, err)
}
