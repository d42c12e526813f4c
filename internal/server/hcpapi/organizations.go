package hcpapi

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"furrow/internal/core/access"
	"furrow/internal/core/ptr"
	"furrow/internal/protocol"
	"furrow/internal/server/authz"
	"furrow/internal/server/httpx"
)

func (a api) identityRoutes() map[string]httpx.Handler {
	return map[string]httpx.Handler{
		"GET /account/details":                     a.account,
		"GET /organizations":                       a.listOrganizations,
		"POST /organizations":                      a.createOrganization,
		"GET /organizations/{org}":                 a.getOrganization,
		"PATCH /organizations/{org}":               a.updateOrganization,
		"DELETE /organizations/{org}":              a.deleteOrganization,
		"GET /organizations/{org}/entitlement-set": a.entitlements,

		"GET /organizations/{org}/projects":  a.listProjects,
		"POST /organizations/{org}/projects": a.createProject,
		"GET /projects/{id}":                 a.getProject,
		"PATCH /projects/{id}":               a.updateProject,
		"DELETE /projects/{id}":              a.deleteProject,

		"GET /organizations/{org}/teams":                            a.listTeams,
		"POST /organizations/{org}/teams":                           a.createTeam,
		"GET /teams/{id}":                                           a.getTeam,
		"PATCH /teams/{id}":                                         a.updateTeam,
		"DELETE /teams/{id}":                                        a.deleteTeam,
		"POST /teams/{id}/relationships/users":                      a.changeMembers,
		"DELETE /teams/{id}/relationships/users":                    a.changeMembers,
		"POST /teams/{id}/relationships/organization-memberships":   a.changeMembers,
		"DELETE /teams/{id}/relationships/organization-memberships": a.changeMembers,
		"GET /organizations/{org}/organization-memberships":         a.listMemberships,
		"POST /organizations/{org}/organization-memberships":        a.createMembership,
		"GET /organization-memberships/{id}":                        a.getMembership,
		"DELETE /organization-memberships/{id}":                     a.deleteMembership,

		"GET /team-workspaces":         a.listGrants(onWorkspace),
		"POST /team-workspaces":        a.createGrant(onWorkspace),
		"GET /team-workspaces/{id}":    a.oneGrant(onWorkspace),
		"PATCH /team-workspaces/{id}":  a.oneGrant(onWorkspace),
		"DELETE /team-workspaces/{id}": a.oneGrant(onWorkspace),
		"GET /team-projects":           a.listGrants(onProject),
		"POST /team-projects":          a.createGrant(onProject),
		"GET /team-projects/{id}":      a.oneGrant(onProject),
		"PATCH /team-projects/{id}":    a.oneGrant(onProject),
		"DELETE /team-projects/{id}":   a.oneGrant(onProject),

		"GET /users/{id}/authentication-tokens":            a.listUserTokens,
		"POST /users/{id}/authentication-tokens":           a.createToken(access.KindUser, false),
		"GET /organizations/{org}/team-tokens":             a.listTeamTokens,
		"POST /teams/{id}/authentication-tokens":           a.createToken(access.KindTeam, false),
		"POST /teams/{id}/authentication-token":            a.createToken(access.KindTeam, true),
		"GET /teams/{id}/authentication-token":             a.soleToken(access.KindTeam),
		"DELETE /teams/{id}/authentication-token":          a.soleToken(access.KindTeam),
		"POST /organizations/{org}/authentication-token":   a.createToken(access.KindOrganization, true),
		"GET /organizations/{org}/authentication-token":    a.soleToken(access.KindOrganization),
		"DELETE /organizations/{org}/authentication-token": a.soleToken(access.KindOrganization),
		"GET /authentication-tokens/{id}":                  a.orPoolToken(a.getToken),
		"DELETE /authentication-tokens/{id}":               a.orPoolToken(a.deleteToken),
	}
}

func byID(r *http.Request) authz.Ref { return authz.Ref{ID: r.PathValue("id")} }

// answerWith returns a function that writes what a use case returned.
func answerWith[T any](w http.ResponseWriter, status int, describe func(T) resource) func(T, error) error {
	return func(value T, err error) error {
		if err != nil {
			return err
		}
		return writeOne(w, status, describe(value))
	}
}

// answerEmpty answers for a use case that returns nothing.
func answerEmpty(w http.ResponseWriter, err error) error {
	if err == nil {
		w.WriteHeader(http.StatusNoContent)
	}
	return err
}

// matchesQuery reports whether any of the texts contains the request's q parameter.
func matchesQuery(r *http.Request, texts ...string) bool {
	query := strings.ToLower(r.URL.Query().Get("q"))
	return slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(strings.ToLower(text), query) })
}

// matchesFilter reports whether a filter is absent, or lists the value.
func matchesFilter(r *http.Request, filter, value string) bool {
	wanted := commaList(r, filter)
	return len(wanted) == 0 || slices.ContainsFunc(wanted, func(one string) bool { return strings.EqualFold(one, value) })
}

// onlyRemote refuses any default execution mode but remote, which is how every workspace begins.
func onlyRemote(mode string) error {
	if cmp.Or(mode, "remote") != "remote" {
		return unsupported("default-execution-mode: " + mode)
	}
	return nil
}

type organizationAttributes struct {
	Name             string `json:"name"`
	Email            string `json:"email"`
	ExternalID       string `json:"external-id"`
	CreatedAt        string `json:"created-at"`
	ExecutionMode    string `json:"default-execution-mode"`
	AllowForceDelete bool   `json:"allow-force-delete-workspaces"`
	UserTokens       bool   `json:"user-tokens-enabled"`
	CostEstimation   bool   `json:"cost-estimation-enabled"`
	Stacks           bool   `json:"stacks-enabled"`

	Permissions map[string]bool `json:"permissions"`
}

func organizationResource(r *http.Request) func(protocol.Organization) resource {
	return func(org protocol.Organization) resource {
		c, scope := caller(r), access.Scope{Org: org.ID}
		owner := c.Can(access.OrgOwner, scope)
		return resource{
			Type: "organizations", ID: org.Name,
			Attributes: organizationAttributes{
				Name: org.Name, Email: org.Email, ExternalID: org.ID, CreatedAt: timestamp(org.CreatedAt),
				ExecutionMode: "remote", AllowForceDelete: org.AllowForceDelete, UserTokens: true,
				Permissions: map[string]bool{
					"can-update": owner, "can-destroy": owner, "can-update-api-token": owner, "can-manage-auditing": owner,
					"can-traverse": c.Can(access.OrgMember, scope), "can-create-team": c.Can(access.ManageTeams, scope),
					"can-create-project": c.Can(access.Admin, scope), "can-manage-run-tasks": c.Can(access.ManageRunTasks, scope),
					"can-create-workspace": c.Can(access.Admin, access.Scope{Org: org.ID, Project: access.DefaultProjectID(org.ID)}),
				},
			},
			Relationships: map[string]relationship{"default-project": related("projects", access.DefaultProjectID(org.ID))},
		}
	}
}

func (a api) listOrganizations(w http.ResponseWriter, r *http.Request) error {
	orgs, err := a.Organizations.Organizations(r.Context(), caller(r))
	if err != nil {
		return err
	}
	if err := onlyFilters(r); err != nil {
		return err
	}
	orgs = slices.DeleteFunc(orgs, func(org protocol.Organization) bool { return !matchesQuery(r, org.Name, org.Email) })
	if query := r.URL.Query(); !query.Has("page[number]") && !query.Has("page[size]") {
		return writeAll(w, orgs, organizationResource(r))
	}
	return writePage(w, pagingOf(r), pageOf(pagingOf(r), orgs), len(orgs), organizationResource(r))
}

func (a api) getOrganization(w http.ResponseWriter, r *http.Request) error {
	org, err := a.Organizations.Organization(r.Context(), caller(r), r.PathValue("org"))
	if err != nil {
		return err
	}
	var included []resource
	if asksFor(r, "default-project") {
		// It is left out for a caller from whom it is hidden.
		if p, err := a.Organizations.Project(
			r.Context(), caller(r), authz.Ref{ID: access.DefaultProjectID(org.ID)},
		); err == nil {
			included = append(included, projectResource(r)(p))
		}
	}
	return writeOne(w, http.StatusOK, organizationResource(r)(org), included...)
}

func decodeOrganization(r *http.Request) (protocol.OrganizationChange, error) {
	req, err := decode[struct {
		Name             *string `json:"name"`
		Email            *string `json:"email"`
		AllowForceDelete *bool   `json:"allow-force-delete-workspaces"`
		ExecutionMode    string  `json:"default-execution-mode"`
		UserTokens       *bool   `json:"user-tokens-enabled"`
		// Clients send these two as a matter of course. They offer features that Furrow lacks,
		// and guard nothing, so the answer just says that they are off.
		CostEstimation bool `json:"cost-estimation-enabled"`
		Stacks         bool `json:"stacks-enabled"`
	}](r)
	if err != nil {
		return protocol.OrganizationChange{}, err
	}
	given := req.attributes
	if !ptr.Deref(given.UserTokens, true) {
		return protocol.OrganizationChange{}, unsupported("user-tokens-enabled: false")
	}
	return protocol.OrganizationChange{
		Name:             given.Name,
		Email:            given.Email,
		AllowForceDelete: given.AllowForceDelete,
	}, onlyRemote(given.ExecutionMode)
}

func (a api) createOrganization(w http.ResponseWriter, r *http.Request) error {
	change, err := decodeOrganization(r)
	if err != nil {
		return err
	}
	return answerWith(
		w, http.StatusCreated, organizationResource(r),
	)(a.Organizations.CreateOrganization(r.Context(), caller(r), change))
}

func (a api) updateOrganization(w http.ResponseWriter, r *http.Request) error {
	change, err := decodeOrganization(r)
	if err != nil {
		return err
	}
	return answerWith(w, http.StatusOK, organizationResource(r))(a.Organizations.UpdateOrganization(
		r.Context(), caller(r), r.PathValue("org"), change,
	))
}

func (a api) deleteOrganization(w http.ResponseWriter, r *http.Request) error {
	return answerEmpty(w, a.Organizations.DeleteOrganization(r.Context(), caller(r), r.PathValue("org")))
}

// entitlements lists what Furrow has. Every organization has all of it.
func (a api) entitlements(w http.ResponseWriter, r *http.Request) error {
	return answerWith(w, http.StatusOK, func(org protocol.Organization) resource {
		features := map[string]bool{}
		for _, name := range []string{
			"operations", "state-storage", "teams", "sso", "agents", "audit-logging", "run-tasks", "global-run-tasks",
			"policy-enforcement",
		} {
			features[name] = true
		}
		return resource{Type: "entitlement-sets", ID: org.ID, Attributes: features}
	})(a.Organizations.Organization(r.Context(), caller(r), r.PathValue("org")))
}
