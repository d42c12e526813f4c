package web

import (
	"slices"
	"strings"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/protocol"
	"furrow/internal/server/authz"
)

// teamView is a team, with those of its grants that the visitor may see.
type teamView struct {
	protocol.Team
	Grants []protocol.Grant
}

func (v teamView) isOwners() bool { return v.Name == access.OwnersTeam }

// access sums the grants up.
func (v teamView) access() (summary []string) {
	if v.isOwners() {
		return []string{"Everything"}
	}
	const most = 3
	for _, g := range v.Grants[:min(len(v.Grants), most)] {
		summary = append(summary, string(g.Level)+" on "+grantTarget(g))
	}
	if more := len(v.Grants) - most; more > 0 {
		summary = append(summary, number(more)+" more")
	}
	return summary
}

func grantTarget(g protocol.Grant) string {
	if g.Scope.ID() == g.Scope.Org {
		return "the organization"
	}
	return g.On + " " + g.Target
}

func (s settings) withGrants(teams ...protocol.Team) ([]teamView, error) {
	grants, err := s.service.Teams.Grants(s.Context(), s.caller, s.org.Name)
	byTeam := map[string][]protocol.Grant{}
	for _, g := range grants {
		byTeam[g.Team.ID] = append(byTeam[g.Team.ID], g)
	}
	views := make([]teamView, len(teams))
	for i, team := range teams {
		views[i] = teamView{team, byTeam[team.ID]}
	}
	return views, err
}

func (s settings) teams() (pane, error) {
	teams, err := s.service.Teams.Teams(s.Context(), s.caller, s.org.Name)
	if err != nil {
		return pane{}, err
	}
	views, err := s.withGrants(teams...)
	return pane{"Teams", teamsPane(s, views)}, err
}

func (s settings) teamRef() authz.Ref { return authz.Ref{ID: s.PathValue("id")} }

// within refuses a page whose address names one organization, and something of another.
func (s settings) within(org, noun string) error {
	if org != s.org.Name {
		return fault.New(fault.NotFound, "the organization %s has no such %s", s.org.Name, noun)
	}
	return nil
}

func (s settings) team() (pane, error) {
	team, err := s.service.Teams.Team(s.Context(), s.caller, s.teamRef())
	if err != nil {
		return pane{}, err
	}
	if err := s.within(team.Organization, "team"); err != nil {
		return pane{}, err
	}
	views, err := s.withGrants(team)
	if err != nil {
		return pane{}, err
	}
	targets, err := s.grantTargets()
	return pane{team.Name, teamPane(s, views[0], targets)}, err
}

// The values of a choice of target. Any other is a project's name after projectTarget.
const (
	organizationTarget = "organization"
	workspaceTarget    = "workspace"
	projectTarget      = "project "
)

// projectsToAdminister lists the projects on which the visitor is an admin.
func (s settings) projectsToAdminister() ([]protocol.Project, error) {
	projects, err := s.service.Organizations.Projects(s.Context(), s.caller, s.org.Name)
	return slices.DeleteFunc(projects, func(p protocol.Project) bool { return !s.caller.Can(access.Admin, p.Scope) }), err
}

// targets offers the projects that the visitor administers, and a workspace if they administer any.
func (s settings) targets() (targets []option, err error) {
	projects, err := s.projectsToAdminister()
	for _, p := range projects {
		targets = append(targets, option{projectTarget + p.Name, "The project " + p.Name})
	}
	if len(projects) > 0 || s.caller.Highest[s.org.ID] == access.LevelAdmin {
		targets = append(targets, option{workspaceTarget, "One workspace"})
	}
	return targets, err
}

func (s settings) grantTargets() ([]option, error) {
	targets, err := s.targets()
	if s.can(access.ManageAccess) {
		targets = append(targets, option{organizationTarget, "The whole organization"})
	}
	return targets, err
}

// postedTarget reads targetFields. With neither a project nor a workspace, it is the organization.
func (s settings) postedTarget() (project, workspace string, err error) {
	on, workspace := s.text("on"), s.text("workspace")
	project, isProject := strings.CutPrefix(on, projectTarget)
	switch {
	case on == workspaceTarget && workspace != "":
		return "", workspace, nil
	case on == workspaceTarget:
		return "", "", fault.New(fault.Invalid, "name the workspace")
	case workspace != "":
		return "", "", fault.New(fault.Invalid,
			"a workspace is named, but something wider is chosen; choose “One workspace”, or clear the name")
	case isProject:
		return project, "", nil
	case on != organizationTarget:
		return "", "", fault.New(fault.Invalid, "choose a project or a workspace")
	}
	return "", "", nil
}

// missing shows a name that was mistyped in a form as a mistake in that form, and not as a missing page.
func missing(err error) error {
	if fault.Is(err, fault.NotFound) {
		return fault.New(fault.Invalid, "%s", fault.Message(err))
	}
	return err
}

func (s settings) createTeam() (outcome, error) {
	team, err := s.service.Teams.CreateTeam(
		s.Context(), s.caller, s.org.Name, protocol.TeamChange{Name: new(s.text("name"))},
	)
	if err != nil {
		return outcome{To: s.url(topicTeams)}, err
	}
	return outcome{s.url(topicTeams, team.ID), "The team is created. Give it members and access."}, nil
}

// toTeam leads back to the team's page.
func (s settings) toTeam(message string) outcome {
	return outcome{s.url(topicTeams, s.PathValue("id")), message}
}

func (s settings) updateTeam() (outcome, error) {
	change := protocol.TeamChange{OIDCGroups: ifEdited(s, "groups", s.lines), Duties: map[access.Right]bool{}}
	if s.PostForm.Has("name") {
		change.Name = ifEdited(s, "name", s.text)
		change.Secret = ifEdited(s, "secret", s.checked)
		change.MembersManageTokens = ifEdited(s, "tokens", s.checked)
	}
	if s.checked("duties") {
		for _, duty := range access.OrgPermissions() {
			if edited(s.Request, string(duty)) {
				change.Duties[duty] = s.checked(string(duty))
			}
		}
	}
	_, err := s.service.Teams.UpdateTeam(s.Context(), s.caller, s.teamRef(), change)
	return s.toTeam("The team is saved."), err
}

func (s settings) deleteTeam() (outcome, error) {
	return outcome{
		s.url(topicTeams), "The team is deleted.",
	}, s.service.Teams.DeleteTeam(s.Context(), s.caller, s.teamRef())
}

func (s settings) changeTeamMembers() (outcome, error) {
	_, err := s.service.Teams.ChangeMembers(
		s.Context(), s.caller, s.teamRef(), protocol.MembersChange{Add: s.lines("add"), Remove: s.lines("remove")},
	)
	return s.toTeam("The team's members are changed."), missing(err)
}

func (s settings) grant() (out outcome, err error) {
	request := protocol.GrantRequest{Team: s.PathValue("id"), Level: access.Level(s.text("level"))}
	request.Project, request.Workspace, err = s.postedTarget()
	if err == nil {
		_, err = s.service.Teams.SetGrant(s.Context(), s.caller, s.org.Name, request)
	}
	return s.toTeam("The access is given."), missing(err)
}

func (s settings) mayRevoke(g protocol.Grant) bool {
	if g.Scope.ID() == g.Scope.Org {
		return s.can(access.ManageAccess)
	}
	return s.caller.Can(access.Admin, g.Scope)
}

func (s settings) revokeGrant() (outcome, error) {
	_, err := s.service.Teams.ChangeGrant(s.Context(), s.caller, s.PathValue("grant"), "")
	return s.toTeam("The access is revoked."), err
}

func dutyLabel(duty access.Right) string {
	return strings.TrimSuffix(sentence(strings.ReplaceAll(string(duty), "-", " ")), ".")
}

func (s settings) members() (pane, error) {
	members, err := s.service.Teams.Members(s.Context(), s.caller, s.org.Name)
	if err != nil {
		return pane{}, err
	}
	teams, err := s.service.Teams.Teams(s.Context(), s.caller, s.org.Name)
	choices := []option{{"", "None yet"}}
	for _, team := range teams {
		if team.Joinable {
			choices = append(choices, option{team.ID, team.Name})
		}
	}
	return pane{"Members", membersPane(s, members, choices)}, err
}

func memberName(m protocol.Member) string {
	if m.User.Invited {
		return m.User.Email
	}
	return m.User.Name
}

func teamNames(m protocol.Member) (names []string) {
	for _, team := range m.Teams {
		names = append(names, team.Name)
	}
	return names
}

// mayRemove reports whether the visitor may remove a member. Only owners may remove an owner.
func (s settings) mayRemove(m protocol.Member) bool {
	return s.can(access.OrgOwner) || s.can(access.ManageMembers) && !slices.Contains(teamNames(m), access.OwnersTeam)
}

func (s settings) addMember() (outcome, error) {
	_, err := s.service.Teams.AddMember(
		s.Context(), s.caller, s.org.Name, protocol.MemberRequest{User: s.text("user"), Teams: s.lines("team")},
	)
	return outcome{s.url(topicMembers), "The member is added."}, missing(err)
}

func (s settings) removeMember() (outcome, error) {
	return outcome{s.url(topicMembers), "The member is removed."}, s.service.Teams.RemoveMember(
		s.Context(), s.caller, authz.Ref{ID: s.PathValue("id")},
	)
}
