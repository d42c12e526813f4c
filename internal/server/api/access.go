package api

import (
	"context"

	"furrow/internal/core/access"
	"furrow/internal/protocol"
	"furrow/internal/server/account"
	"furrow/internal/server/authz"
)

type serverBody[T any] struct{ Body T }

// UserPath names a user.
type UserPath struct {
	User string `path:"user"`
}

type userBody[T any] struct {
	UserPath
	Body T
}

type idPath struct {
	ID string `path:"id"`
}

type orgAudit struct {
	InOrg
	protocol.AuditQuery
}

// whole returns a list as its only page.
func whole[T any](items []T, err error) (protocol.Page[T], error) {
	return protocol.Page[T]{Items: items}, err
}

func (a api) accessRoutes() {
	a.organizationRoutes()
	a.projectRoutes()
	a.teamRoutes()
	a.memberRoutes()
	a.userRoutes()
	a.tokenRoutes()
}

func (a api) organizationRoutes() {
	route(a, "GET /organizations", "list-organizations", "List organizations, by name",
		func(ctx context.Context, c access.Caller, _ *none) (protocol.Page[protocol.Organization], error) {
			return whole(a.Organizations.Organizations(ctx, c))
		})
	route(a, "POST /organizations", "create-organization", "Make an organization",
		func(
			ctx context.Context, c access.Caller, in *serverBody[protocol.OrganizationChange],
		) (protocol.Organization, error) {
			return a.Organizations.CreateOrganization(ctx, c, in.Body)
		})
	route(a, "GET /organizations/{org}", "get-organization", "Read an organization",
		func(ctx context.Context, c access.Caller, in *InOrg) (protocol.Organization, error) {
			return a.Organizations.Organization(ctx, c, in.Org)
		})
	route(a, "PATCH /organizations/{org}", "update-organization", "Change an organization",
		func(ctx context.Context, c access.Caller, in *orgBody[protocol.OrganizationChange]) (protocol.Organization, error) {
			return a.Organizations.UpdateOrganization(ctx, c, in.Org, in.Body)
		})
	route(a, "DELETE /organizations/{org}", "delete-organization", "Delete an organization that has no workspaces",
		func(ctx context.Context, c access.Caller, in *InOrg) (none, error) {
			return none{}, a.Organizations.DeleteOrganization(ctx, c, in.Org)
		})
	route(a, "GET audit", "list-audit-events", "Read an organization's audit log, newest first",
		func(ctx context.Context, c access.Caller, in *orgAudit) (protocol.Page[access.Event], error) {
			return a.Organizations.Audit(ctx, c, in.Org, in.AuditQuery)
		})
	route(a, "GET /audit", "list-all-audit-events", "Read the whole server's audit log, newest first",
		func(ctx context.Context, c access.Caller, in *protocol.AuditQuery) (protocol.Page[access.Event], error) {
			return a.Organizations.Audit(ctx, c, "", *in)
		})
}

func (a api) projectRoutes() {
	route(a, "GET projects", "list-projects", "List projects, by name",
		func(ctx context.Context, c access.Caller, in *InOrg) (protocol.Page[protocol.Project], error) {
			return whole(a.Organizations.Projects(ctx, c, in.Org))
		})
	route(a, "POST projects", "create-project", "Make a project",
		func(ctx context.Context, c access.Caller, in *orgBody[protocol.ProjectChange]) (protocol.Project, error) {
			return a.Organizations.CreateProject(ctx, c, in.Org, in.Body)
		})
	route(a, "GET projects/{name}", "get-project", "Read a project",
		func(ctx context.Context, c access.Caller, in *Named) (protocol.Project, error) {
			return a.Organizations.Project(ctx, c, in.ref())
		})
	route(a, "PATCH projects/{name}", "update-project", "Change a project",
		func(ctx context.Context, c access.Caller, in *namedBody[protocol.ProjectChange]) (protocol.Project, error) {
			return a.Organizations.UpdateProject(ctx, c, in.ref(), in.Body)
		})
	route(a, "DELETE projects/{name}", "delete-project", "Delete a project that has no workspaces",
		func(ctx context.Context, c access.Caller, in *Named) (none, error) {
			return none{}, a.Organizations.DeleteProject(ctx, c, in.ref())
		})
}

func (a api) teamRoutes() {
	route(a, "GET teams", "list-teams", "List teams, by name",
		func(ctx context.Context, c access.Caller, in *InOrg) (protocol.Page[protocol.Team], error) {
			return whole(a.Teams.Teams(ctx, c, in.Org))
		})
	route(a, "POST teams", "create-team", "Make a team",
		func(ctx context.Context, c access.Caller, in *orgBody[protocol.TeamChange]) (protocol.Team, error) {
			return a.Teams.CreateTeam(ctx, c, in.Org, in.Body)
		})
	route(a, "GET teams/{name}", "get-team", "Read a team",
		func(ctx context.Context, c access.Caller, in *Named) (protocol.Team, error) {
			return a.Teams.Team(ctx, c, in.ref())
		})
	route(a, "PATCH teams/{name}", "update-team", "Change a team",
		func(ctx context.Context, c access.Caller, in *namedBody[protocol.TeamChange]) (protocol.Team, error) {
			return a.Teams.UpdateTeam(ctx, c, in.ref(), in.Body)
		})
	route(a, "DELETE teams/{name}", "delete-team", "Delete a team, with its grants and tokens",
		func(ctx context.Context, c access.Caller, in *Named) (none, error) {
			return none{}, a.Teams.DeleteTeam(ctx, c, in.ref())
		})
	route(a, "POST teams/{name}/members", "change-team-members", "Add users to a team, and remove others",
		func(ctx context.Context, c access.Caller, in *namedBody[protocol.MembersChange]) (protocol.Team, error) {
			return a.Teams.ChangeMembers(ctx, c, in.ref(), in.Body)
		})
	route(a, "GET grants", "list-grants", "List grants, by team",
		func(ctx context.Context, c access.Caller, in *InOrg) (protocol.Page[protocol.Grant], error) {
			return whole(a.Teams.Grants(ctx, c, in.Org))
		})
	route(a, "POST grants", "set-grant", "Give a team a level, in place of any that it had on the same thing",
		func(ctx context.Context, c access.Caller, in *orgBody[protocol.GrantRequest]) (protocol.Grant, error) {
			return a.Teams.SetGrant(ctx, c, in.Org, in.Body)
		})
	route(a, "DELETE /grants/{id}", "revoke-grant", "Revoke a grant",
		func(ctx context.Context, c access.Caller, in *idPath) (none, error) {
			_, err := a.Teams.ChangeGrant(ctx, c, in.ID, "")
			return none{}, err
		})
}

func (a api) memberRoutes() {
	route(a, "GET members", "list-members", "List an organization's members, by name",
		func(ctx context.Context, c access.Caller, in *InOrg) (protocol.Page[protocol.Member], error) {
			return whole(a.Teams.Members(ctx, c, in.Org))
		})
	route(a, "POST members", "add-member", "Add a user to an organization, or invite an email address",
		func(ctx context.Context, c access.Caller, in *orgBody[protocol.MemberRequest]) (protocol.Member, error) {
			return a.Teams.AddMember(ctx, c, in.Org, in.Body)
		})
	route(a, "DELETE members/{name}", "remove-member", "Take a user out of an organization and all its teams",
		func(ctx context.Context, c access.Caller, in *Named) (none, error) {
			return none{}, a.Teams.RemoveMember(ctx, c, in.ref())
		})
}

func (a api) userRoutes() {
	route(a, "GET /account", "get-account", "Say who the caller is",
		func(ctx context.Context, c access.Caller, _ *none) (protocol.Account, error) {
			return a.Users.Whoami(ctx, c)
		})
	route(a, "GET /users", "list-users", "List the server's users, by name",
		func(ctx context.Context, c access.Caller, in *Paged) (protocol.Page[protocol.User], error) {
			return a.Users.Users(ctx, c, in.After)
		})
	route(a, "POST /users", "create-user", "Make a user",
		func(ctx context.Context, c access.Caller, in *serverBody[protocol.UserRequest]) (protocol.User, error) {
			return a.Users.CreateUser(ctx, c, in.Body)
		})
	route(a, "PATCH /users/{user}", "update-user", "Change a user",
		func(ctx context.Context, c access.Caller, in *userBody[protocol.UserChange]) (protocol.User, error) {
			return a.Users.UpdateUser(ctx, c, in.User, in.Body)
		})
	route(a, "DELETE /users/{user}", "delete-user", "Delete a user, with their memberships and tokens",
		func(ctx context.Context, c access.Caller, in *UserPath) (none, error) {
			return none{}, a.Users.DeleteUser(ctx, c, in.User)
		})
}

// TokenOwnerQuery says whose tokens are meant.
type TokenOwnerQuery struct {
	Kind         access.Kind `query:"kind" enum:"user,team,organization,audit" default:"user"`
	Organization string      `query:"organization" doc:"For any kind but user."`
	Name         string      `query:"name" doc:"The team, or the user. Default: the caller"`
}

func (q TokenOwnerQuery) owner() account.TokenOwner {
	return account.TokenOwner{Kind: q.Kind, Ref: authz.Ref{Org: q.Organization, Name: q.Name}}
}

type tokenRequest struct {
	TokenOwnerQuery
	Body protocol.TokenRequest
}

func (a api) tokenRoutes() {
	route(a, "GET /tokens", "list-tokens", "List the tokens of a user, a team or an organization",
		func(ctx context.Context, c access.Caller, in *TokenOwnerQuery) (protocol.Page[protocol.APIToken], error) {
			return whole(a.Tokens.Tokens(ctx, c, in.owner()))
		})
	route(a, "POST /tokens", "create-token", "Make a token for a user, a team or an organization",
		func(ctx context.Context, c access.Caller, in *tokenRequest) (protocol.APIToken, error) {
			return a.Tokens.CreateToken(ctx, c, in.owner(), in.Body)
		})
	route(a, "DELETE /tokens/{id}", "revoke-token", "Revoke a token",
		func(ctx context.Context, c access.Caller, in *idPath) (none, error) {
			return none{}, a.Tokens.RevokeToken(ctx, c, in.ID)
		})
}
