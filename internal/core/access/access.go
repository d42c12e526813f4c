// Package access says who is calling, and what they may do. Rights are given to teams, as a level
// on an organization, a project or a workspace, and hold for everything within that.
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

// ID returns that of the narrowest part.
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
	LevelRead  Level = "read"
	LevelPlan  Level = "plan"
	LevelWrite Level = "write"
	LevelAdmin Level = "admin"
)

func (l Level) rank() int {
	return slices.Index([]Level{LevelRead, LevelPlan, LevelWrite, LevelAdmin}, l)
}

// Includes reports whether l allows all that other does.
func (l Level) Includes(other Level) bool { return l.rank() >= other.rank() }

// Validate returns an error unless l is one of the levels.
func (l Level) Validate() error {
	if l.rank() < 0 {
		return fault.New(fault.Invalid, "%q is not a level of access; use read, plan, write or admin", l)
	}
	return nil
}

// Right is something that a use case demands of its caller.
type Right string

// The rights that a level gives.
const (
	// ReadState is reading a workspace's settings, current state and outputs. It comes with Read,
	// and is all that a run's token may do.
	ReadState Right = "read state"
	Read      Right = "read"
	Plan      Right = "plan"
	Write     Right = "write"
	Admin     Right = "admin"
)

// The other rights.
const (
	// Enter is using any API but the workers'. Its scope does not matter.
	Enter Right = "enter"
	// See is knowing of an organization, as all its members do.
	See Right = "see"
	// Own is managing an organization itself: its teams, members, tokens and audit log.
	Own Right = "own"
	// Manage is for site admins. Its scope does not matter.
	Manage Right = "manage"
	// Work is claiming and relaying jobs. Its scope does not matter.
	Work Right = "work"
)

// Kind is what sort of caller a token stands for.
type Kind string

// The kinds.
const (
	KindUser         Kind = "user"
	KindTeam         Kind = "team"
	KindOrganization Kind = "organization"
	KindRun          Kind = "run"
	KindWorker       Kind = "worker"
)

// Caller is the authenticated sender of a request. The zero Caller has no rights.
type Caller struct {
	Kind Kind
	// ID is that of the user, team, organization or run. It owns the locks that the caller takes.
	ID string
	// Name is shown in timelines and in the audit log.
	Name      string
	SiteAdmin bool
	// TokenID is the stored token that was presented, if one was.
	TokenID string

	// Member and Owner list organizations, and Teams teams, by ID.
	Member, Owner, Teams []string
	// Levels holds the best grant of the caller's teams on each organization, project or workspace, by its ID.
	Levels map[string]Level

	// Run is the workspace of a run's token.
	Run Scope
	// Pool is the pool whose jobs a worker may claim.
	Pool string
}

// Allow raises the caller's level on the organization, project or workspace with the ID.
func (c *Caller) Allow(id string, level Level) {
	if c.Levels == nil {
		c.Levels = map[string]Level{}
	}
	if level.Includes(c.Levels[id]) {
		c.Levels[id] = level
	}
}

// Level returns the best level that the caller has on the scope, or on what it lies within.
func (c Caller) Level(scope Scope) Level {
	if c.SiteAdmin || slices.Contains(c.Owner, scope.Org) {
		return LevelAdmin
	}
	var best Level
	for _, id := range []string{scope.Org, scope.Project, scope.Workspace} {
		if level := c.Levels[id]; level.Includes(best) {
			best = level
		}
	}
	return best
}

// Can reports whether the caller has the right on the scope.
func (c Caller) Can(right Right, scope Scope) bool {
	switch right {
	case Enter:
		return c.Kind != "" && c.Kind != KindWorker
	case Work:
		return c.SiteAdmin || c.Kind == KindWorker
	case Manage:
		return c.SiteAdmin
	case See:
		return c.SiteAdmin || slices.Contains(c.Member, scope.Org)
	case Own:
		return c.SiteAdmin || slices.Contains(c.Owner, scope.Org)
	case ReadState:
		return c.Can(Read, scope) || c.Kind == KindRun && scope.Workspace == c.Run.Workspace
	case Read, Plan, Write, Admin:
		return c.Level(scope).Includes(Level(right))
	}
	return false
}

// ErrHidden refuses a caller who may not even know that the scope exists.
var ErrHidden error = &fault.Error{Code: fault.NotFound, Message: "not found"}

// Require returns an error unless the caller has the right on the scope: ErrHidden if they cannot
// see it, and else a refusal that says what they lack.
func (c Caller) Require(right Right, scope Scope) error {
	switch {
	case c.Can(right, scope):
		return nil
	case c.Kind == "":
		return fault.New(fault.Unauthenticated, "sign in first")
	case c.Kind == KindWorker:
		return fault.New(fault.Forbidden, "a worker token may only work on jobs")
	case right == Work:
		return fault.New(fault.Forbidden, "only a worker token may work on jobs")
	case right == Manage || scope == Scope{}:
		return fault.New(fault.Forbidden, "only a site admin may do this, and %s is not one", c.Name)
	case !c.Can(See, scope) || scope.ID() != scope.Org && !c.Can(ReadState, scope):
		return ErrHidden
	case c.Kind == KindRun:
		return fault.New(fault.Forbidden, "a run's token may only read state")
	case right == Own:
		return fault.New(fault.Forbidden, "only the organization's owners may do this, and %s is not one", c.Name)
	case right == ReadState:
		right = Read
	}
	return fault.New(fault.Forbidden, "this needs %s access to the %s, and %s has %s access; an admin of it can give more with `furrow grant`",
		right, scope.Noun(), c.Name, cmp.Or(c.Level(scope), "no"))
}
