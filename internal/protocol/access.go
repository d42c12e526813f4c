package protocol

import (
	"time"

	"furrow/internal/core/access"
)

// Organization owns projects, teams and documents.
type Organization struct {
	ID               string    `json:"id"`
	Name             string    `json:"name"`
	Email            string    `json:"email,omitempty"`
	AllowForceDelete bool      `json:"allowForceDelete,omitempty"`
	CreatedAt        time.Time `json:"createdAt"`
}

// OrganizationChange updates an organization. Fields that are left out keep their values.
type OrganizationChange struct {
	Name             *string `json:"name,omitempty"`
	Email            *string `json:"email,omitempty"`
	AllowForceDelete *bool   `json:"allowForceDelete,omitempty" doc:"Let a workspace's admins, and not only owners, forget it while it has resources."`
}

// Project is a group of workspaces.
type Project struct {
	ID           string       `json:"id"`
	Organization string       `json:"organization"`
	Name         string       `json:"name"`
	Description  string       `json:"description,omitempty"`
	Default      bool         `json:"default,omitempty"`
	CreatedAt    time.Time    `json:"createdAt"`
	Scope        access.Scope `json:"-"`
}

// ProjectChange updates a project. Fields that are left out keep their values.
type ProjectChange struct {
	Name        *string `json:"name,omitempty"`
	Description *string `json:"description,omitempty"`
}

// Team is a group of an organization's members.
type Team struct {
	ID                  string         `json:"id"`
	Organization        string         `json:"organization"`
	Name                string         `json:"name"`
	Secret              bool           `json:"secret,omitempty"`
	MembersManageTokens bool           `json:"membersManageTokens,omitempty"`
	OIDCGroups          []string       `json:"oidcGroups,omitempty"`
	Duties              []access.Right `json:"duties,omitempty"`
	Level               access.Level   `json:"level,omitempty" doc:"Its grant on the whole organization."`
	Members             []Member       `json:"members"`
	CreatedAt           time.Time      `json:"createdAt"`
	// Manageable and Joinable say whether the caller may change the team, and its members.
	Manageable bool `json:"-"`
	Joinable   bool `json:"-"`
}

// TeamChange updates a team. Fields that are left out keep their values.
type TeamChange struct {
	Name                *string               `json:"name,omitempty"`
	Secret              *bool                 `json:"secret,omitempty" doc:"Hide the team from those who are not in it."`
	MembersManageTokens *bool                 `json:"membersManageTokens,omitempty"`
	OIDCGroups          *[]string             `json:"oidcGroups,omitempty" doc:"The groups whose people join the team when they sign in."`
	Duties              map[access.Right]bool `json:"duties,omitempty" doc:"Duties to give (true) or take away (false)."`
	Level               *access.Level         `json:"level,omitempty" doc:"Its grant on the whole organization, or the empty string for none."`
}

// MembersChange adds users to a team and removes others, all or none.
type MembersChange struct {
	Add    []string `json:"add,omitempty"`
	Remove []string `json:"remove,omitempty"`
}

// Member is a user's membership of an organization.
type Member struct {
	ID           string     `json:"id"`
	Organization string     `json:"organization"`
	User         User       `json:"user"`
	Teams        []TeamName `json:"teams,omitempty"`
}

// TeamName names a team.
type TeamName struct {
	ID   string `json:"id"`
	Name string `json:"name"`
}

// MemberRequest adds a user to an organization.
type MemberRequest struct {
	User  string   `json:"user" doc:"A user's name or email address. An address that no user has is invited."`
	Teams []string `json:"teams,omitempty" doc:"Teams to join, by name or ID."`
}

// User is a person.
type User struct {
	ID        string       `json:"id"`
	Name      string       `json:"name"`
	Email     string       `json:"email,omitempty"`
	SiteAdmin bool         `json:"siteAdmin,omitempty"`
	Disabled  bool         `json:"disabled,omitempty"`
	Invited   bool         `json:"invited,omitempty" doc:"A place that is kept for whoever comes to have the email address."`
	SignIn    SignInMethod `json:"signIn,omitempty" enum:"link,password,sso"`
	CreatedAt time.Time    `json:"createdAt"`
}

// UserChange updates a user. Fields that are left out keep their values.
type UserChange struct {
	Email     *string `json:"email,omitempty"`
	SiteAdmin *bool   `json:"siteAdmin,omitempty"`
	Disabled  *bool   `json:"disabled,omitempty"`
}

// UserRequest creates a user.
type UserRequest struct {
	Name string `json:"name"`
	UserChange
}

// Grant gives a team a level of access.
type Grant struct {
	ID     string       `json:"id"`
	Team   TeamName     `json:"team"`
	Level  access.Level `json:"level"`
	On     string       `json:"on" enum:"organization,project,workspace"`
	Target string       `json:"target" doc:"The name of the organization, project or workspace."`
	Scope  access.Scope `json:"scope"`
}

// GrantRequest gives a team a level on a workspace, on a project, or with neither on the organization.
type GrantRequest struct {
	Team      string       `json:"team"`
	Level     access.Level `json:"level" enum:"outputs,read,plan,write,admin"`
	Project   string       `json:"project,omitempty"`
	Workspace string       `json:"workspace,omitempty"`
}

// APIToken describes a token of a user, a team or an organization.
type APIToken struct {
	ID          string      `json:"id"`
	Kind        access.Kind `json:"kind"`
	Owner       string      `json:"owner"`
	OwnerID     string      `json:"ownerID"`
	Description string      `json:"description,omitempty"`
	CreatedBy   string      `json:"createdBy,omitempty"`
	CreatedByID string      `json:"createdByID,omitempty"`
	CreatedAt   time.Time   `json:"createdAt"`
	ExpiresAt   time.Time   `json:"expiresAt,omitzero"`
	LastUsedAt  time.Time   `json:"lastUsedAt,omitzero"`
	Token       string      `json:"token,omitempty" doc:"The secret. Only the answer that creates the token has it."`
	Sole        bool        `json:"-"`
}

// TokenRequest creates a token.
type TokenRequest struct {
	Description string    `json:"description,omitempty"`
	ExpiresAt   time.Time `json:"expiresAt,omitzero" required:"false" doc:"Default: in two years"`
	// Sole is for HCP's older routes, where an owner has a single token. The new token replaces the previous sole
	// token.
	Sole bool `json:"-"`
}

// Account says who a caller is.
type Account struct {
	Kind          access.Kind `json:"kind"`
	ID            string      `json:"id"`
	Name          string      `json:"name"`
	Email         string      `json:"email,omitempty"`
	SiteAdmin     bool        `json:"siteAdmin,omitempty"`
	TokenID       string      `json:"tokenID,omitempty"`
	Organizations []string    `json:"organizations"`
	Teams         []string    `json:"teams" doc:"Each as ORGANIZATION/TEAM."`
}

// AuditQuery selects audit events. A field that is left out selects all.
type AuditQuery struct {
	Actor  string    `query:"actor"`
	Action string    `query:"action" doc:"An action such as run.approve, or its noun."`
	Target string    `query:"target"`
	Since  time.Time `query:"since"`
	Until  time.Time `query:"until"`
	After  string    `query:"after" doc:"The next of the previous page."`
}
