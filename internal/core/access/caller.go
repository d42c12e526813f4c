package access

import (
	"cmp"
	"slices"

	"furrow/internal/core/fault"
)

// Kind is what sort of caller a token stands for.
type Kind string

// The kinds.
const (
	KindUser         Kind = "user"
	KindTeam         Kind = "team"
	KindOrganization Kind = "organization"
	KindAudit        Kind = "audit"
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
	// Levels has the best grant of the caller's teams on each organization, project or workspace, by its ID.
	Levels map[string]Level
	// Highest has the caller's best grant on anything within each organization, and Duties has the caller's
	// organization permissions. Both are keyed by the organization's ID.
	Highest map[string]Level
	Duties  map[string][]Right

	// Run is the workspace of a run's token.
	Run Scope
	// Pool is the pool whose jobs a worker may claim.
	Pool string
}

// Join gives the caller the rights of some teams. The grants must be those of these teams.
func (c *Caller) Join(teams []Team, grants []Grant) {
	c.Levels = map[string]Level{}
	c.Highest = map[string]Level{}
	c.Duties = map[string][]Right{}
	for _, t := range teams {
		c.Teams = append(c.Teams, t.ID)
		c.Duties[t.OrgID] = append(c.Duties[t.OrgID], t.Duties...)
		if t.IsOwners() {
			c.Owner = append(c.Owner, t.OrgID)
		}
		if !slices.Contains(c.Member, t.OrgID) {
			c.Member = append(c.Member, t.OrgID)
		}
	}
	for _, g := range grants {
		c.Levels[g.Target] = higher(c.Levels[g.Target], g.Level)
		c.Highest[g.OrgID] = higher(c.Highest[g.OrgID], g.Level)
	}
}

func higher(a, b Level) Level {
	if a.Includes(b) {
		return a
	}
	return b
}

// HasAnywhere reports whether the caller has the level on anything at all within the organization.
func (c Caller) HasAnywhere(level Level, orgID string) bool {
	return higher(c.Level(Scope{Org: orgID}), c.Highest[orgID]).Includes(level)
}

// Sees reports whether the caller may know of a team.
func (c Caller) Sees(t Team) bool {
	return c.Can(OrgMember, t.Scope()) && (!t.Secret || slices.Contains(c.Teams, t.ID) || c.Can(SeeSecretTeams, t.Scope()))
}

// Level returns the best level that the caller has on the scope, or on what it lies within.
func (c Caller) Level(scope Scope) Level {
	if c.SiteAdmin || slices.Contains(c.Owner, scope.Org) {
		return LevelAdmin
	}
	return higher(c.Levels[scope.Org], higher(c.Levels[scope.Project], c.Levels[scope.Workspace]))
}

// Can reports whether the caller has the right on the scope.
func (c Caller) Can(right Right, scope Scope) bool {
	switch right {
	case UseAPI:
		return c.Kind != "" && c.Kind != KindWorker
	case Work:
		return c.SiteAdmin || c.Kind == KindWorker
	case SiteAdmin:
		return c.SiteAdmin
	case DiscoverOrg:
		return c.SiteAdmin || slices.Contains(c.Member, scope.Org)
	case OrgMember:
		return c.Can(DiscoverOrg, scope) && c.Kind != KindRun && c.Kind != KindAudit
	case ReadAudit:
		return c.Can(OrgOwner, scope) || c.Kind == KindAudit && c.Can(DiscoverOrg, scope)
	case OrgOwner:
		return c.SiteAdmin || slices.Contains(c.Owner, scope.Org)
	case ReadOutputs:
		return c.Level(scope).Includes(LevelOutputs) || c.runsIn(scope)
	case RevealOutputs, ReadState:
		return c.Can(Plan, scope) || c.runsIn(scope)
	case Read, Plan, Write, Admin:
		return c.Level(scope).Includes(Level(right))
	}
	return c.Can(OrgOwner, scope) || slices.Contains(c.Duties[scope.Org], right)
}

func (c Caller) runsIn(scope Scope) bool {
	return c.Kind == KindRun && scope.Workspace == c.Run.Workspace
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
	case right == SiteAdmin || scope == Scope{}:
		return fault.New(fault.Forbidden, "only a site admin may do this, and %s is not one", c.Name)
	case !c.Can(DiscoverOrg, scope) || scope.ID() != scope.Org && !c.Can(ReadOutputs, scope):
		return ErrHidden
	}
	return c.Lacks(right, scope)
}

// Lacks returns the refusal for a caller who can see the scope, but does not have the right on it.
func (c Caller) Lacks(right Right, scope Scope) error {
	switch {
	case c.Kind == KindAudit:
		return fault.New(fault.Forbidden, "an audit token may only read the audit log")
	case slices.Contains(OrgPermissions(), right):
		return fault.New(fault.Forbidden,
			"this is for the organization's owners and for teams with the duty %s, and %s is in neither", right, c.Name)
	case c.Kind == KindRun:
		return fault.New(fault.Forbidden, "a run's token may only read state")
	case right == OrgOwner || right == ReadAudit:
		return fault.New(fault.Forbidden, "only the organization's owners may do this, and %s is not one", c.Name)
	}
	act := "this"
	switch right {
	case ReadState:
		act = "state holds secrets in clear, so reading it"
		right = Plan
	case RevealOutputs:
		act = "revealing it"
		right = Plan
	}
	return fault.New(fault.Forbidden,
		"%s needs %s access to the %s, and %s has %s access; an admin of it can give more with `furrow grant`",
		act, right, scope.Noun(), c.Name, cmp.Or(c.Level(scope), "no"))
}
