package protocol

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"time"

	"furrow/internal/core/access"
)

// onServer builds a request for something that belongs to the server as a whole, and not to an organization.
func onServer(method string, query url.Values, segments ...string) request {
	path := NativeBase
	for _, s := range segments {
		path += "/" + url.PathEscape(s)
	}
	if len(query) > 0 {
		path += "?" + query.Encode()
	}
	return request{method: method, path: path}
}

func (r request) with(body any) request {
	r.json = body
	return r
}

// allOnServer reads the pages of a list that belongs to the server as a whole.
func allOnServer[T any](ctx context.Context, c *Client, query url.Values, limit int, segments ...string) ([]T, error) {
	return follow[T](ctx, c, query, limit, func() request { return onServer(http.MethodGet, query, segments...) })
}

// Whoami says who the client's token belongs to.
func (c *Client) Whoami(ctx context.Context) (Account, error) {
	return call[Account](ctx, c, onServer(http.MethodGet, nil, "account"))
}

// Organizations lists those that the caller can see.
func (c *Client) Organizations(ctx context.Context) ([]Organization, error) {
	return allOnServer[Organization](ctx, c, url.Values{}, 0, "organizations")
}

// CreateOrganization makes an organization.
func (c *Client) CreateOrganization(ctx context.Context, change OrganizationChange) (Organization, error) {
	return call[Organization](ctx, c, onServer(http.MethodPost, nil, "organizations").with(change))
}

// UpdateOrganization changes an organization.
func (c *Client) UpdateOrganization(ctx context.Context, name string, change OrganizationChange) (Organization, error) {
	return call[Organization](ctx, c, onServer(http.MethodPatch, nil, "organizations", name).with(change))
}

// DeleteOrganization deletes an organization that has no workspaces.
func (c *Client) DeleteOrganization(ctx context.Context, name string) error {
	return c.do(ctx, onServer(http.MethodDelete, nil, "organizations", name))
}

// Projects lists the projects that the caller can see.
func (c *Client) Projects(ctx context.Context) ([]Project, error) {
	return all[Project](ctx, c, url.Values{}, 0, "projects")
}

// CreateProject makes a project.
func (c *Client) CreateProject(ctx context.Context, change ProjectChange) (Project, error) {
	return call[Project](ctx, c, c.post(change, "projects"))
}

// UpdateProject changes a project.
func (c *Client) UpdateProject(ctx context.Context, name string, change ProjectChange) (Project, error) {
	return call[Project](ctx, c, c.at(http.MethodPatch, nil, "projects", name).with(change))
}

// DeleteProject deletes a project that has no workspaces.
func (c *Client) DeleteProject(ctx context.Context, name string) error {
	return c.do(ctx, c.at(http.MethodDelete, nil, "projects", name))
}

// Teams lists the teams that the caller can see.
func (c *Client) Teams(ctx context.Context) ([]Team, error) {
	return all[Team](ctx, c, url.Values{}, 0, "teams")
}

// CreateTeam makes a team.
func (c *Client) CreateTeam(ctx context.Context, change TeamChange) (Team, error) {
	return call[Team](ctx, c, c.post(change, "teams"))
}

// UpdateTeam changes a team.
func (c *Client) UpdateTeam(ctx context.Context, name string, change TeamChange) (Team, error) {
	return call[Team](ctx, c, c.at(http.MethodPatch, nil, "teams", name).with(change))
}

// DeleteTeam deletes a team, with its grants and tokens.
func (c *Client) DeleteTeam(ctx context.Context, name string) error {
	return c.do(ctx, c.at(http.MethodDelete, nil, "teams", name))
}

// ChangeMembers adds users to a team, and removes others.
func (c *Client) ChangeMembers(ctx context.Context, team string, change MembersChange) (Team, error) {
	return call[Team](ctx, c, c.post(change, "teams", team, "members"))
}

// Members lists the organization's members.
func (c *Client) Members(ctx context.Context) ([]Member, error) {
	return all[Member](ctx, c, url.Values{}, 0, "members")
}

// AddMember adds a user to the organization, or invites an email address.
func (c *Client) AddMember(ctx context.Context, req MemberRequest) (Member, error) {
	return call[Member](ctx, c, c.post(req, "members"))
}

// RemoveMember takes a user out of the organization and all its teams.
func (c *Client) RemoveMember(ctx context.Context, user string) error {
	return c.do(ctx, c.at(http.MethodDelete, nil, "members", user))
}

// Grants lists the grants that the caller can see.
func (c *Client) Grants(ctx context.Context) ([]Grant, error) {
	return all[Grant](ctx, c, url.Values{}, 0, "grants")
}

// SetGrant gives a team a level, in place of any that it had on the same thing.
func (c *Client) SetGrant(ctx context.Context, req GrantRequest) (Grant, error) {
	return call[Grant](ctx, c, c.post(req, "grants"))
}

// RevokeGrant revokes a grant.
func (c *Client) RevokeGrant(ctx context.Context, id string) error {
	return c.do(ctx, onServer(http.MethodDelete, nil, "grants", id))
}

// Users lists the server's users.
func (c *Client) Users(ctx context.Context) ([]User, error) {
	return allOnServer[User](ctx, c, url.Values{}, 0, "users")
}

// CreateUser makes a user.
func (c *Client) CreateUser(ctx context.Context, req UserRequest) (User, error) {
	return call[User](ctx, c, onServer(http.MethodPost, nil, "users").with(req))
}

// UpdateUser changes a user.
func (c *Client) UpdateUser(ctx context.Context, name string, change UserChange) (User, error) {
	return call[User](ctx, c, onServer(http.MethodPatch, nil, "users", name).with(change))
}

// DeleteUser deletes a user, with their memberships and tokens.
func (c *Client) DeleteUser(ctx context.Context, name string) error {
	return c.do(ctx, onServer(http.MethodDelete, nil, "users", name))
}

func (c *Client) tokenOwner(kind access.Kind, name string) url.Values {
	return url.Values{
		"kind":         {string(kind)},
		"name":         {name},
		"organization": {cmp.Or(c.Organization, DefaultOrganization)},
	}
}

// Tokens lists the tokens of the user or team with the name, or of the organization. A user with no name is the caller.
func (c *Client) Tokens(ctx context.Context, kind access.Kind, name string) ([]APIToken, error) {
	return allOnServer[APIToken](ctx, c, c.tokenOwner(kind, name), 0, "tokens")
}

// CreateToken makes a token for an owner, who is named as for Tokens.
func (c *Client) CreateToken(ctx context.Context, kind access.Kind, name string, req TokenRequest) (APIToken, error) {
	return call[APIToken](ctx, c, onServer(http.MethodPost, c.tokenOwner(kind, name), "tokens").with(req))
}

// RevokeToken revokes a token.
func (c *Client) RevokeToken(ctx context.Context, id string) error {
	return c.do(ctx, onServer(http.MethodDelete, nil, "tokens", id))
}

// Audit reads up to limit events, or with 0 all, of the organization's audit log or the whole server's, newest first.
func (c *Client) Audit(ctx context.Context, wholeServer bool, q AuditQuery, limit int) ([]access.Event, error) {
	query := url.Values{"actor": {q.Actor}, "action": {q.Action}, "target": {q.Target}}
	for name, t := range map[string]time.Time{"since": q.Since, "until": q.Until} {
		if !t.IsZero() {
			query.Set(name, t.Format(time.RFC3339Nano))
		}
	}
	if wholeServer {
		return allOnServer[access.Event](ctx, c, query, limit, "audit")
	}
	return all[access.Event](ctx, c, query, limit, "audit")
}
