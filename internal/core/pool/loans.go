package pool

import (
	"fmt"
	"strings"
)

// LoanKind says what a Loan names.
type LoanKind string

// The kinds. They are stored.
const (
	ToOrganization LoanKind = "organization"
	ToProject      LoanKind = "project"
	ToWorkspace    LoanKind = "workspace"
	// NotToWorkspace keeps a workspace out, whatever else admits it.
	NotToWorkspace LoanKind = "excluded"
)

// Loan is one entry of an organization's lists for the default pool.
type Loan struct {
	Kind     LoanKind
	TargetID string
}

// Default returns the default pool as an organization with these loans has it.
func Default(orgID string, loans []Loan) *Pool {
	p := &Pool{ID: DefaultID, OrgID: orgID, Name: DefaultName}
	for _, loan := range loans {
		switch loan.Kind {
		case ToOrganization:
			p.AllWorkspaces = true
		case ToProject:
			p.Projects = append(p.Projects, loan.TargetID)
		case ToWorkspace:
			p.Workspaces = append(p.Workspaces, loan.TargetID)
		case NotToWorkspace:
			p.Excluded = append(p.Excluded, loan.TargetID)
		}
	}
	return p
}

// Loans returns the loans from which Default would build this pool.
func (p *Pool) Loans() []Loan {
	var loans []Loan
	add := func(kind LoanKind, ids ...string) {
		for _, id := range ids {
			loans = append(loans, Loan{kind, id})
		}
	}
	if p.AllWorkspaces {
		add(ToOrganization, p.OrgID)
	}
	add(ToProject, p.Projects...)
	add(ToWorkspace, p.Workspaces...)
	add(NotToWorkspace, p.Excluded...)
	return loans
}

// Lent reports whether the pool is lent to anything at all.
func (p *Pool) Lent() bool {
	return p.AllWorkspaces || len(p.Projects) > 0 || len(p.Workspaces) > 0
}

// LendCommand returns the command that lends the default pool to a project, ready for a shell.
func LendCommand(project string) string {
	if strings.Contains(project, " ") {
		return fmt.Sprintf("furrow pool allow %s --project '%s'", DefaultName, project)
	}
	return fmt.Sprintf("furrow pool allow %s --project %s", DefaultName, project)
}
