package access

import (
	"slices"
	"strings"
	"time"

	"furrow/internal/core/fault"
)

// The user that a server's first token belongs to. It is always a site admin.
const (
	AdminID   = "user-admin"
	AdminName = "admin"
)

// The team and the project that every organization has.
const (
	OwnersTeam     = "owners"
	DefaultProject = "Default Project"
)

// Organization owns projects, teams and documents.
type Organization struct {
	ID, Name, Email string
	// AllowForceDelete lets a workspace's admins, and not only owners, forget it while it has resources.
	AllowForceDelete bool
	CreatedAt        time.Time
}

// Scope returns the organization as a scope.
func (o Organization) Scope() Scope { return Scope{Org: o.ID} }

// DefaultProjectID returns the ID of the project for workspaces that name none.
func DefaultProjectID(orgID string) string { return "prj-" + strings.TrimPrefix(orgID, "org-") }

// OwnersTeamID returns the ID of the team that may do everything in the organization.
func OwnersTeamID(orgID string) string { return "team-" + strings.TrimPrefix(orgID, "org-") }

// Project is a group of workspaces.
type Project struct {
	ID, OrgID, Name, Description string
	CreatedAt                    time.Time
}

// Scope returns the project as a scope.
func (p Project) Scope() Scope { return Scope{Org: p.OrgID, Project: p.ID} }

// IsDefault reports whether the project is its organization's default.
func (p Project) IsDefault() bool { return p.ID == DefaultProjectID(p.OrgID) }

// User is a person. Their name never changes.
type User struct {
	ID, Name, Email string
	SiteAdmin       bool
	// Disabled users cannot sign in, and their tokens are refused.
	Disabled bool
	// Invited users are disabled placeholders. Their memberships pass to whoever later has the email address.
	Invited bool
	// PasswordHash is empty for a user who has no password.
	PasswordHash string
	OIDC         OIDCIdentity
	CreatedAt    time.Time
}

// OIDCIdentity is who a user is to an identity provider. It is zero for a local user.
type OIDCIdentity struct {
	Issuer, Subject string
}

// Membership makes a user a member of an organization, which by itself lets them see no workspace.
type Membership struct {
	ID, OrgID string
	User      User
}

// Team is a group of an organization's members, to which access is granted.
type Team struct {
	ID, OrgID, Name string
	// Secret teams are seen only by their members and the owners.
	Secret bool
	// MembersManageTokens lets its users make and revoke its tokens.
	MembersManageTokens bool
	Duties              []Right
	// OIDCGroups are the groups whose people join the team when they sign in.
	OIDCGroups []string
	CreatedAt  time.Time
}

// IsOwners reports whether the team is its organization's owners.
func (t Team) IsOwners() bool { return t.ID == OwnersTeamID(t.OrgID) }

// Scope returns the team's organization as a scope.
func (t Team) Scope() Scope { return Scope{Org: t.OrgID} }

// Needs returns the right that it takes to use an organization permission on this team.
// Only owners may manage the team of owners.
func (t Team) Needs(duty Right) Right {
	if t.IsOwners() {
		return OrgOwner
	}
	return duty
}

// Validate returns an error unless the team's name and groups are within their limits.
func (t Team) Validate() error {
	if len(t.OIDCGroups) > MaxOIDCGroups || slices.Contains(t.OIDCGroups, "") {
		return fault.New(fault.Invalid, "a team takes up to %d OIDC groups, and each needs a name", MaxOIDCGroups)
	}
	if err := CheckGroupName(t.Name); err != nil {
		return err
	}
	for _, group := range t.OIDCGroups {
		if err := CheckText("name of an OIDC group", group); err != nil {
			return err
		}
	}
	return nil
}

// Grant gives a team a level on the organization, project or workspace with the ID Target.
type Grant struct {
	ID, OrgID, TeamID, Target string
	Level                     Level
}

// Token is what is known of a bearer secret, apart from its hash.
type Token struct {
	ID   string
	Kind Kind
	// OwnerID is that of the user, team or organization. For a worker it is the pool, if any.
	OwnerID     string
	Description string
	// Sole marks the one token of a team or an organization that HCP's older routes know.
	Sole                   bool
	CreatedBy, CreatedByID string
	CreatedAt              time.Time
	// ExpiresAt is zero for a token that lasts until it is revoked.
	ExpiresAt  time.Time
	LastUsedAt time.Time
}

// Expired reports whether the token's time is up.
func (t Token) Expired(now time.Time) bool { return !t.ExpiresAt.IsZero() && !now.Before(t.ExpiresAt) }

// Event is an entry of the audit log. It contains no secret value.
type Event struct {
	ID string    `json:"id"`
	At time.Time `json:"at"`
	// Actor is the caller's name. ActorID and TokenID tell namesakes and tokens apart.
	Actor   string `json:"actor"`
	ActorID string `json:"actorID,omitempty"`
	TokenID string `json:"tokenID,omitempty"`
	// Action is a noun and a verb, as in "variable.delete".
	Action string `json:"action"`
	// Target names what was changed. For anything within a workspace, it names the workspace.
	Target string `json:"target"`
	Detail string `json:"detail,omitempty"`
	Scope  Scope  `json:"scope,omitzero"`
}
