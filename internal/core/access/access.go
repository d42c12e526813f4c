// Package access says who is calling, and what they may do.
package access

import "furrow/internal/core/fault"

// Role is what a token is for.
type Role string

// The roles.
const (
	Admin  Role = "admin"
	Worker Role = "worker"
)

// Right is something that a use case demands of its caller.
type Right string

// The rights.
const (
	Read  Right = "read workspaces"
	Plan  Right = "start plans"
	Write Right = "change workspaces"
	// Work is claiming and relaying jobs.
	Work   Right = "work on jobs"
	Manage Right = "manage the server"
)

// Caller is the authenticated sender of a request.
type Caller struct {
	// Name is shown in timelines, and owns the locks that the caller takes.
	Name string
	Role Role
}

// Require returns an error unless the caller has the right.
func (c Caller) Require(right Right) error {
	if c.Role == Admin || c.Role == Worker && right == Work {
		return nil
	}
	return fault.New(fault.Forbidden, "a %s token may not %s", c.Role, right)
}
