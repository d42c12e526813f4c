package access

// Filter says which of an organization's projects and workspaces a list may show, in a form that a query can run.
// Without All or Teams, it admits nothing.
type Filter struct {
	OrgID string
	// All admits everything in the organization.
	All bool
	// Otherwise it admits what one of Teams has been granted at one of Levels, and all that lies within that.
	Teams  []string
	Levels []Level
}

// Everything returns the filter that hides nothing, for rules that must count what their caller cannot see.
func Everything(orgID string) Filter { return Filter{OrgID: orgID, All: true} }

// Readable returns the filter for what the caller may read in an organization.
func (c Caller) Readable(orgID string) Filter {
	if c.Can(Read, Scope{Org: orgID}) {
		return Everything(orgID)
	}
	return Filter{OrgID: orgID, Teams: c.Teams, Levels: levels()[LevelRead.rank():]}
}

// OrgFilter says which organizations a list may show: all, or those with the IDs.
type OrgFilter struct {
	All bool
	IDs []string
}

// Discoverable returns the filter for the organizations that the caller may know of.
func (c Caller) Discoverable() OrgFilter { return OrgFilter{All: c.SiteAdmin, IDs: c.Member} }
