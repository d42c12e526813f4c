// Package pool holds the groups of workers among which a workspace chooses, and who may choose each.
package pool

import (
	"slices"
	"time"

	"furrow/internal/core/fault"
	"furrow/internal/core/ident"
)

// The default pool takes the jobs of every workspace that names no other. It belongs to the
// server rather than to an organization, so only its loans are stored.
const (
	DefaultID   = ""
	DefaultName = "default"
)

// Nobody is the pool given to a workspace that may not use the pool that it names. No worker serves it.
const Nobody = "nobody"

// Pool is a group of one organization's workers. Whoever can run code on the workers can use their credentials, so a
// pool admits only the workspaces that it lists.
type Pool struct {
	ID        string    `json:"id"`
	OrgID     string    `json:"orgID"`
	Name      string    `json:"name"`
	CreatedAt time.Time `json:"createdAt"`
	// AllWorkspaces admits the whole organization.
	AllWorkspaces bool `json:"allWorkspaces,omitempty"`
	// The lists hold IDs, so a new workspace does not inherit access from a deleted workspace of the same name.
	Workspaces []string `json:"workspaces,omitempty"`
	Projects   []string `json:"projects,omitempty"`
	Excluded   []string `json:"excluded,omitempty"`
}

// Admits reports whether a workspace of the pool's organization may send jobs to it.
func (p *Pool) Admits(workspaceID, projectID string) bool {
	if slices.Contains(p.Excluded, workspaceID) {
		return false
	}
	return p.AllWorkspaces || slices.Contains(p.Workspaces, workspaceID) || slices.Contains(p.Projects, projectID)
}

// CheckName returns an error unless a new pool can have the name.
func CheckName(name string) error {
	if name == DefaultName {
		return fault.New(fault.Invalid, "the name %s is that of the server's own pool; choose another", DefaultName)
	}
	return ident.CheckName(name)
}

// Token lets a worker claim a pool's jobs. Only its hash is stored.
type Token struct {
	ID, PoolID, Description string
	CreatedBy, CreatedByID  string
	CreatedAt               time.Time
}

// Worker is what a worker last said of itself, and what its leases show.
type Worker struct {
	PoolID, Name, Version string
	// TokenID is empty for a server's embedded worker.
	TokenID     string
	Slots, Busy int
	// Protocol is the version of the worker protocol that it speaks.
	Protocol int
	SeenAt   time.Time
}

const (
	// SeenEvery is how often a server records that a worker has asked it for work.
	SeenEvery = 10 * time.Second
	// Silence is how long an idle worker counts as live. It asks for work every 20 seconds.
	Silence = time.Minute
	// Forgotten is how long a silent worker stays listed.
	Forgotten = 24 * time.Hour
)

// Live reports whether the worker can be expected to take more jobs.
func (w Worker) Live(now time.Time) bool { return w.Busy > 0 || now.Sub(w.SeenAt) < Silence }
