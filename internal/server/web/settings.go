package web

import (
	"net/http"
	"slices"
	"strings"

	"github.com/a-h/templ"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/protocol"
	"furrow/internal/server/httpx"
	"furrow/internal/server/session"
)

// topic is a part of Settings, and the first segment of its addresses.
type topic string

const (
	topicAccount      topic = "account"
	topicTokens       topic = "tokens"
	topicTeams        topic = "teams"
	topicMembers      topic = "members"
	topicSets         topic = "variable-sets"
	topicWorkers      topic = "workers"
	topicRepositories topic = "repositories"
	topicAudit        topic = "audit"
	topicUsers        topic = "users"
)

const accountPath = "/settings/" + string(topicAccount)

func (ui *UI) settingsRoutes(mux *httpx.Mux) {
	for pattern, handler := range map[string]http.Handler{
		"/settings/":    ui.page(notFound),
		"GET /settings": ui.settingsPage(topicAccount, settings.account),

		"GET /settings/account":           ui.settingsPage(topicAccount, settings.account),
		"POST /settings/account/password": http.HandlerFunc(ui.changePassword),

		"GET /settings/tokens":              ui.settingsPage(topicTokens, settings.tokens),
		"POST /settings/tokens":             ui.settingsSecret(topicTokens, settings.createToken),
		"POST /settings/tokens/{id}/revoke": ui.settingsAction(settings.revokeToken),

		"GET /settings/teams":                             ui.settingsPage(topicTeams, settings.teams),
		"POST /settings/teams":                            ui.settingsAction(settings.createTeam),
		"GET /settings/teams/{id}":                        ui.settingsPage(topicTeams, settings.team),
		"POST /settings/teams/{id}":                       ui.settingsAction(settings.updateTeam),
		"POST /settings/teams/{id}/delete":                ui.settingsAction(settings.deleteTeam),
		"POST /settings/teams/{id}/members":               ui.settingsAction(settings.changeTeamMembers),
		"POST /settings/teams/{id}/grants":                ui.settingsAction(settings.grant),
		"POST /settings/teams/{id}/grants/{grant}/revoke": ui.settingsAction(settings.revokeGrant),

		"GET /settings/members":              ui.settingsPage(topicMembers, settings.members),
		"POST /settings/members":             ui.settingsAction(settings.addMember),
		"POST /settings/members/{id}/remove": ui.settingsAction(settings.removeMember),

		"GET /settings/variable-sets":                                   ui.settingsPage(topicSets, settings.sets),
		"POST /settings/variable-sets":                                  ui.settingsAction(settings.createSet),
		"GET /settings/variable-sets/{id}":                              ui.settingsPage(topicSets, settings.set),
		"POST /settings/variable-sets/{id}":                             ui.settingsAction(settings.updateSet),
		"POST /settings/variable-sets/{id}/delete":                      ui.settingsAction(settings.deleteSet),
		"POST /settings/variable-sets/{id}/targets":                     ui.settingsAction(settings.retargetSet),
		"POST /settings/variable-sets/{id}/variables":                   ui.settingsAction(settings.addSetVariable),
		"POST /settings/variable-sets/{id}/variables/{variable}":        ui.settingsAction(settings.editSetVariable),
		"POST /settings/variable-sets/{id}/variables/{variable}/delete": ui.settingsAction(settings.deleteSetVariable),

		"GET /settings/workers":                            ui.live(ui.framed(topicWorkers, settings.workers)),
		"POST /settings/workers":                           ui.settingsAction(settings.createPool),
		"GET /settings/workers/{pool}":                     ui.settingsPage(topicWorkers, settings.pool),
		"POST /settings/workers/{pool}":                    ui.settingsAction(settings.updatePool),
		"POST /settings/workers/{pool}/delete":             ui.settingsAction(settings.deletePool),
		"POST /settings/workers/{pool}/tokens":             ui.settingsSecret(topicWorkers, settings.createPoolToken),
		"POST /settings/workers/{pool}/tokens/{id}/revoke": ui.settingsAction(settings.revokePoolToken),

		"GET /settings/repositories": ui.settingsPage(topicRepositories, settings.repositories),

		"GET /settings/audit": ui.settingsPage(topicAudit, settings.audit),

		"GET /settings/users":                ui.settingsPage(topicUsers, settings.users),
		"POST /settings/users":               ui.settingsSecret(topicUsers, settings.createUser),
		"GET /settings/users/{name}":         ui.settingsPage(topicUsers, settings.user),
		"POST /settings/users/{name}":        ui.settingsAction(settings.updateUser),
		"POST /settings/users/{name}/link":   ui.settingsSecret(topicUsers, settings.inviteUser),
		"POST /settings/users/{name}/delete": ui.settingsAction(settings.deleteUser),
	} {
		mux.Handle(pattern, ui.private(handler))
	}
}

// settings is one request to a Settings page.
type settings struct {
	*http.Request
	service Services
	caller  access.Caller
	// org is the one that the address names, or else the visitor's first. It is zero if they have none.
	org protocol.Organization
	// base is the server's URL.
	base string
}

func (ui *UI) settings(r *http.Request) (s settings, err error) {
	s = settings{Request: r, service: ui.service, caller: session.Caller(r.Context()), base: ui.guard.BaseURL(r)}
	if name := r.URL.Query().Get("org"); name != "" {
		s.org, err = ui.service.Organizations.Organization(r.Context(), s.caller, name)
		return s, err
	}
	orgs, err := ui.service.Organizations.Organizations(r.Context(), s.caller)
	if len(orgs) > 0 {
		s.org = orgs[max(0, slices.IndexFunc(orgs, func(o protocol.Organization) bool {
			return o.Name == protocol.DefaultOrganization
		}))]
	}
	return s, err
}

// can reports whether the visitor has a right on the organization.
func (s settings) can(right access.Right) bool {
	return s.caller.Can(right, access.Scope{Org: s.org.ID})
}

// url returns an address within a topic, for the same organization.
func (s settings) url(t topic, segments ...string) string {
	return withQuery(pathOf(append([]string{"settings", string(t)}, segments...)...), "org", s.org.Name)
}

// text reads a field of one line.
func (s settings) text(name string) string { return strings.TrimSpace(s.PostFormValue(name)) }

func (s settings) checked(name string) bool { return s.PostFormValue(name) != "" }

// lines reads a field with one item on each line.
func (s settings) lines(name string) []string {
	items := []string{}
	for line := range strings.Lines(s.PostFormValue(name)) {
		line = strings.TrimSpace(line)
		if line != "" {
			items = append(items, line)
		}
	}
	return items
}

// topicGroup is a heading of the navigation, and what the visitor may open beneath it.
type topicGroup struct {
	Title string
	Links []tab
}

func (s settings) navigation(at topic) []topicGroup {
	groups := []topicGroup{{Title: "You"}, {Title: "Organization"}, {Title: "Server"}}
	add := func(group int, t topic, label string, allowed bool) {
		if allowed {
			groups[group].Links = append(groups[group].Links, tab{Label: label, URL: s.url(t), Current: t == at})
		}
	}
	member := s.can(access.OrgMember)
	add(0, topicAccount, "Account", true)
	add(0, topicTokens, "Tokens", true)
	add(1, topicTeams, "Teams", member)
	add(1, topicMembers, "Members", member)
	add(1, topicSets, "Variable sets", member)
	add(1, topicRepositories, "Repositories", member)
	add(1, topicWorkers, "Workers", member)
	add(1, topicAudit, "Audit log", s.can(access.ReadAudit))
	add(2, topicUsers, "Users", s.can(access.SiteAdmin))
	return slices.DeleteFunc(groups, func(g topicGroup) bool { return len(g.Links) == 0 })
}

// pane is what a Settings page shows beside the navigation.
type pane struct {
	Title string
	Body  templ.Component
}

func (s settings) frame(at topic, p pane) page {
	return page{Title: p.Title, Section: sectionSettings, Org: s.org.Name, Body: settingsFrame(s.navigation(at), p.Body)}
}

func (ui *UI) settingsPage(at topic, load func(settings) (pane, error)) http.Handler {
	return withTicket(ui.page(ui.framed(at, load)))
}

func (ui *UI) framed(at topic, load func(settings) (pane, error)) func(*http.Request) (page, error) {
	return func(r *http.Request) (page, error) {
		s, err := ui.settings(r)
		if err != nil {
			return page{}, err
		}
		p, err := load(s)
		return s.frame(at, p), err
	}
}

func (ui *UI) settingsAction(do func(settings) (outcome, error)) http.Handler {
	return ui.action(func(r *http.Request) (outcome, error) {
		s, err := ui.settings(r)
		if err != nil {
			return outcome{}, err
		}
		return do(s)
	})
}

// secret is a new token or link.
type secret struct {
	Title, About, Value string
	// Use, if given, says what to do with it, and Command shows how.
	Use, Command string
	// Back is the page of the form that made it.
	Back string
}

// settingsSecret serves a form that makes a secret. The secret appears only in the answer to that form,
// and never in an address, a cookie or a later page.
func (ui *UI) settingsSecret(at topic, create func(settings) (secret, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var made secret
		s, err := ui.settings(r)
		if err == nil && sentBefore(r) {
			made.Back = s.url(at)
			err = fault.New(fault.Conflict, "that form had been sent already, so nothing more was made; "+
				"the token or link that it gave still works, but cannot be shown again")
		} else if err == nil {
			made, err = create(s)
		}
		if err != nil {
			ui.action(func(*http.Request) (outcome, error) { return outcome{To: made.Back}, err }).ServeHTTP(w, r)
			return
		}
		useTicket(w, r)
		ui.show(w, r, s.frame(at, pane{made.Title, secretPane(made)}))
	})
}

func (s settings) account() (pane, error) {
	account, err := s.service.Users.Whoami(s.Context(), s.caller)
	if err != nil {
		return pane{}, err
	}
	who, err := s.service.SignIn.SignIn(s.Context(), s.caller)
	return pane{"Account", accountPane(s, account, who.Method)}, err
}

func (ui *UI) changePassword(w http.ResponseWriter, r *http.Request) {
	ui.settingsAction(func(s settings) (outcome, error) {
		out := outcome{s.url(topicAccount), "Your password is set, and your other browsers are signed out."}
		if s.PostFormValue("password") != s.PostFormValue("again") {
			return out, fault.New(fault.Invalid, "the two new passwords differ; nothing was changed")
		}
		return out, ui.guard.ChangePassword(w, r, s.PostFormValue("current"), s.PostFormValue("password"))
	}).ServeHTTP(w, r)
}

func methodLabel(method protocol.SignInMethod) string {
	switch method {
	case protocol.BySSO:
		return "Single sign-on"
	case protocol.ByPassword:
		return "Password"
	}
	return "No password yet"
}
