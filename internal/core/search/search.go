// Package search holds the queries that select workspaces, runs and tags. The HTTP faces fill them in, and the store
// answers them. In every query, each field that is set narrows the result.
package search

import (
	"furrow/internal/core/fault"
	"furrow/internal/core/workspace"
)

// maxTerms is how many values one search may list.
const maxTerms = 200

// CheckTerms refuses a search that lists too many values.
func CheckTerms(n int) error {
	if n > maxTerms {
		return fault.New(fault.Invalid, "the search lists %d values; the limit is %d", n, maxTerms)
	}
	return nil
}

// WorkspaceFilter selects workspaces.
type WorkspaceFilter struct {
	// Text is a part of the name. Pattern is the whole name, with * for any text.
	Text, Pattern    string
	ProjectID, Stack string
	IDs, Names       []string
	ExceptID         string
	Tags             []TagMatch
	WithoutTags      []string
	Phases           []workspace.Phase
	// RunStatuses are the statuses that the current run may have.
	RunStatuses []string
	// Stalled selects the workspaces that are marked as stalled, and those whose run or fetch is queued in one of
	// UnservedPools.
	Stalled       bool
	UnservedPools []string
}

// WorkspaceQuery selects a part of the workspaces that match a filter, in an order.
type WorkspaceQuery struct {
	WorkspaceFilter
	// ByRun orders by when the current run began, in place of by name. Workspaces with no run come last.
	ByRun, Descending bool
	Offset, Limit     int
}

// RunQuery selects runs other than checks.
type RunQuery struct {
	WorkspaceID                   string
	WorkspaceNames                []string
	Statuses, Sources, Operations []string
	// User is who started the run, and Revision the beginning of its commit.
	User, Revision string
	// Open leaves out the runs that have ended.
	Open          bool
	Offset, Limit int
}

// TagMatch asks for a tag, which is HCP Terraform's word for a label. An empty Value matches any value.
type TagMatch struct{ Name, Value string }

// Tag is a label's key, with the number of workspaces that have it.
type Tag struct {
	Name       string
	Workspaces int
}

// TagQuery selects tags.
type TagQuery struct {
	// Text is a part of the name.
	Text string
	// NotOn is the ID of a workspace whose tags are left out.
	NotOn         string
	Offset, Limit int
}
