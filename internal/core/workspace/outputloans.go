package workspace

// OutputLoans has, by upstream, the outputs that a spec names without the word of an organization's admin.
type OutputLoans map[string]OutputLoan

// OutputLoan lasts for as long as a team that can write the workspace may read the upstream's outputs.
type OutputLoan struct {
	Outputs []string `json:"outputs,omitempty"`
	// Teams are those of whoever named the outputs, if no team that can write the workspace could read them then.
	// The loan also lasts while one of these may read them.
	Teams []string `json:"teams,omitempty"`
	// InProject says that it lasts while both workspaces are in one project. A Repository with no team borrows so.
	InProject bool `json:"inProject,omitempty"`
}

// Rename follows an upstream to its new name.
func (loans OutputLoans) Rename(from, to string) {
	loan, lent := loans[from]
	if lent {
		delete(loans, from)
		loans[to] = loan
	}
}
