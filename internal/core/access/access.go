// Package access says who is calling, and what they may do. Rights are given to teams, as a level
// on an organization, a project or a workspace, and apply to everything within that.
package access

import (
	"cmp"
	"slices"

	"furrow/internal/core/fault"
)

// Scope is an organization, a project or a workspace, with the IDs of what it lies within.
// The zero Scope is the whole server.
type Scope struct {
	Org       string `json:"org,omitempty"`
	Project   string `json:"project,omitempty"`
	Workspace string `json:"workspace,omitempty"`
}

// ID returns the ID of the narrowest part of the scope.
func (s Scope) ID() string { return cmp.Or(s.Workspace, s.Project, s.Org) }

// Noun says what kind of thing the scope is.
func (s Scope) Noun() string {
	switch {
	case s.Workspace != "":
		return "workspace"
	case s.Project != "":
		return "project"
	case s.Org != "":
		return "organization"
	}
	return "server"
}

// Level is how much a grant allows. Each includes those before it. The zero Level allows nothing.
type Level string

// The levels.
const (
	LevelOutputs Level = "outputs"
	LevelRead    Level = "read"
	LevelPlan    Level = "plan"
	LevelWrite   Level = "write"
	LevelAdmin   Level = "admin"
)

// levels returns them all, the lowest first.
func levels() []Level { return []Level{LevelOutputs, LevelRead, LevelPlan, LevelWrite, LevelAdmin} }

func (l Level) rank() int { return slices.Index(levels(), l) }

// Includes reports whether l allows all that other does.
func (l Level) Includes(other Level) bool { return l.rank() >= other.rank() }

// Validate returns an error unless l is one of the levels.
func (l Level) Validate() error {
	if l.rank() < 0 {
		return fault.New(fault.Invalid, "%q is not a level of access; use outputs, read, plan, write or admin", l)
	}
	return nil
}

// Right is something that a use case demands of its caller.
type Right string

// The rights that a level gives.
const (
	// ReadOutputs is finding a workspace by its name, and reading the outputs that are not sensitive.
	ReadOutputs Right = "outputs"
	Read        Right = "read"
	Plan        Right = "plan"
	Write       Right = "write"
	Admin       Right = "admin"

	// RevealOutputs is reading sensitive outputs, and ReadState reading state files. Both come with Plan,
	// since a plan's code can print them anyway. A run's token has them on its own workspace.
	RevealOutputs Right = "reveal outputs"
	ReadState     Right = "read state"
)

// The other rights.
const (
	// UseAPI is using any API but the workers'. Its scope does not matter.
	UseAPI Right = "enter"
	// DiscoverOrg is knowing that an organization exists, as any of its tokens does.
	DiscoverOrg Right = "know"
	// OrgMember is what every member of an organization may do: list its teams, its members, and whatever else they can
	// read.
	OrgMember Right = "see"
	// OrgOwner is managing an organization itself: its settings, its tokens and its owners.
	OrgOwner Right = "own"
	// ReadAudit is for owners and audit tokens.
	ReadAudit Right = "read the audit log"
	// SiteAdmin is for site admins. Its scope does not matter.
	SiteAdmin Right = "manage"
	// Work is claiming and relaying jobs. Its scope does not matter.
	Work Right = "work"
)

// The organization permissions, which users know as duties: rights over an organization that a team is given
// by name. No level includes them, and owners have them all.
const (
	ManagePolicies   Right = "manage-policies"
	OverridePolicies Right = "override-policies"
	ManageRunTasks   Right = "manage-run-tasks"
	ManagePools      Right = "manage-pools"
	ManageMembers    Right = "manage-members"
	ManageTeams      Right = "manage-teams"
	// ManageAccess is giving teams duties, and levels on the whole organization.
	ManageAccess   Right = "manage-access"
	SeeSecretTeams Right = "see-secret-teams"
)

// OrgPermissions returns every organization permission.
func OrgPermissions() []Right {
	return []Right{
		ManagePolicies, OverridePolicies, ManageRunTasks, ManagePools, ManageMembers, ManageTeams, ManageAccess,
		SeeSecretTeams,
	}
}

// CheckOrgPermission returns an error unless the right is an organization permission.
func CheckOrgPermission(right Right) error {
	if !slices.Contains(OrgPermissions(), right) {
		return fault.New(fault.Invalid, "%q is not a duty; there are %s", right, OrgPermissions())
	}
	return nil
}
