package hcpapi

import (
	"net/http"
	"slices"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/protocol"
)

type userAttributes struct {
	Username       string `json:"username"`
	Email          string `json:"email"`
	ServiceAccount bool   `json:"is-service-account"`
}

func userResource(u protocol.User) resource {
	return resource{Type: "users", ID: u.ID, Attributes: userAttributes{Username: u.Name, Email: u.Email}}
}

// account answers for a team's or an organization's token as for a service account.
func (a api) account(w http.ResponseWriter, r *http.Request) error {
	return answerWith(w, http.StatusOK, func(me protocol.Account) resource {
		isUser := me.Kind == access.KindUser
		return resource{Type: "users", ID: me.ID, Attributes: struct {
			userAttributes
			SiteAdmin   bool            `json:"is-site-admin"`
			TwoFactor   map[string]bool `json:"two-factor"`
			Permissions map[string]bool `json:"permissions"`
		}{
			userAttributes{me.Name, me.Email, !isUser}, me.SiteAdmin, map[string]bool{"enabled": false, "verified": false},
			map[string]bool{
				"can-create-organizations": me.SiteAdmin,
				"can-manage-user-tokens":   isUser,
				"can-change-email":         false,
				"can-change-username":      false,
			},
		}}
	})(a.Users.Whoami(r.Context(), caller(r)))
}

func membershipStatus(m protocol.Member) string {
	if m.User.Invited {
		return "invited"
	}
	return "active"
}

func membershipResource(m protocol.Member) resource {
	var teams []string
	for _, team := range m.Teams {
		teams = append(teams, team.ID)
	}
	return resource{
		Type: "organization-memberships", ID: m.ID,
		Attributes: struct {
			Status string `json:"status"`
			Email  string `json:"email"`
		}{membershipStatus(m), m.User.Email},
		Relationships: map[string]relationship{
			"organization": related("organizations", m.Organization),
			"user":         related("users", m.User.ID),
			"teams":        relatedAll("teams", teams...),
		},
	}
}

// membershipIncludes returns what the request asks to have included with memberships of one organization.
func (a api) membershipIncludes(r *http.Request, members ...protocol.Member) (included []resource, err error) {
	for _, m := range members {
		if asksFor(r, "user") {
			included = append(included, userResource(m.User))
		}
	}
	if len(members) == 0 || !asksFor(r, "teams") {
		return included, nil
	}
	teams, err := a.Teams.Teams(r.Context(), caller(r), members[0].Organization)
	for _, team := range teams {
		if slices.ContainsFunc(members, func(m protocol.Member) bool {
			return slices.Contains(m.Teams, protocol.TeamName{ID: team.ID, Name: team.Name})
		}) {
			// go-tfe follows relationships without end, and these lead back to the memberships.
			plain := teamResource(team)
			plain.Relationships = nil
			included = append(included, plain)
		}
	}
	return included, err
}

// refusedInclude answers an unknown include parameter with the status and words by which go-tfe knows it.
func refusedInclude(w http.ResponseWriter, r *http.Request, known ...string) bool {
	unknown := slices.DeleteFunc(commaList(r, "include"), func(name string) bool { return slices.Contains(known, name) })
	if len(unknown) > 0 {
		writeError(w, http.StatusBadRequest, protocol.ErrorBody{Message: "the include parameter cannot name " + unknown[0]})
	}
	return len(unknown) > 0
}

func (a api) listMemberships(w http.ResponseWriter, r *http.Request) error {
	members, err := a.Teams.Members(r.Context(), caller(r), r.PathValue("org"))
	if err != nil {
		return err
	}
	if err := onlyFilters(r, "filter[email]", "filter[status]"); err != nil {
		return err
	}
	if refusedInclude(w, r, "user", "teams") {
		return nil
	}
	members = slices.DeleteFunc(members, func(m protocol.Member) bool {
		return !matchesFilter(r, "filter[email]", m.User.Email) ||
			!matchesFilter(r, "filter[status]", membershipStatus(m)) || !matchesQuery(r, m.User.Name, m.User.Email)
	})
	shown := pageOf(pagingOf(r), members)
	included, err := a.membershipIncludes(r, shown...)
	if err != nil {
		return err
	}
	return writePage(w, pagingOf(r), shown, len(members), membershipResource, included...)
}

func (a api) getMembership(w http.ResponseWriter, r *http.Request) error {
	m, err := a.Teams.Member(r.Context(), caller(r), byID(r))
	if err != nil || refusedInclude(w, r, "user", "teams") {
		return err
	}
	included, err := a.membershipIncludes(r, m)
	if err != nil {
		return err
	}
	return writeOne(w, http.StatusOK, membershipResource(m), included...)
}

func (a api) createMembership(w http.ResponseWriter, r *http.Request) error {
	req, err := decode[struct {
		Email string `json:"email"`
	}](r, "teams[]")
	teams, teamsErr := itemsOf[struct{}](req.lists["teams"])
	wanted := protocol.MemberRequest{User: req.attributes.Email}
	if wanted.User == "" {
		if err == nil {
			err = fault.New(fault.Invalid, "an email address is required")
		}
	}
	if err != nil {
		return err
	}
	if teamsErr != nil {
		return teamsErr
	}
	if err := access.CheckEmail(wanted.User); err != nil {
		return err
	}
	for _, team := range teams {
		wanted.Teams = append(wanted.Teams, team.ID)
	}
	m, err := a.Teams.AddMember(r.Context(), caller(r), r.PathValue("org"), wanted)
	if err != nil {
		return err
	}
	return writeOne(w, http.StatusCreated, membershipResource(m), userResource(m.User))
}

func (a api) deleteMembership(w http.ResponseWriter, r *http.Request) error {
	return answerEmpty(w, a.Teams.RemoveMember(r.Context(), caller(r), byID(r)))
}
