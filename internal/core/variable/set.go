package variable

import (
	"cmp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/ident"
)

// The limits of a set. It is read whenever one of its workspaces is reconciled.
const (
	MaxSetVariables = 1000
	// MaxSetSize bounds the sum of its values, in bytes.
	MaxSetSize = 4 << 20
)

// Set is variables that several workspaces share.
type Set struct {
	ID    string `json:"id"`
	OrgID string `json:"orgID"`
	// OwnerID is the project that owns the set, and beyond which it never applies. It is empty if the organization does.
	OwnerID     string `json:"ownerID,omitempty"`
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
	// Global sets apply to every workspace of the organization.
	Global bool `json:"global,omitempty"`
	// Priority sets win over every other source of a value.
	Priority  bool `json:"priority,omitempty"`
	Variables List `json:"variables,omitempty"`
}

// Scope returns the set's owner, whose admins manage it.
func (s *Set) Scope() access.Scope { return access.Scope{Org: s.OrgID, Project: s.OwnerID} }

// Validate checks the set as a whole. It does not check each variable.
func (s *Set) Validate() error {
	size := 0
	for _, v := range s.Variables {
		size += len(v.Value)
	}
	switch {
	case strings.Trim(s.Name, ".") == "" || s.Name != strings.TrimSpace(s.Name) ||
		strings.ContainsFunc(s.Name, unicode.IsControl) || utf8.RuneCountInString(s.Name) > ident.MaxName:
		return fault.New(fault.Invalid,
			"a variable set needs a name of at most %d characters, on one line, with no space at either end", ident.MaxName)
	case s.Global && s.OwnerID != "":
		return fault.New(fault.Invalid,
			"variable set %s belongs to a project, so it cannot be global; apply it to that project", s.Name)
	case len(s.Variables) > MaxSetVariables || size > MaxSetSize:
		return fault.New(fault.TooLarge,
			"variable set %s would have %d variables of %d bytes; the limits are %d and %d, so split it", s.Name,
			len(s.Variables), size, MaxSetVariables, MaxSetSize)
	}
	return checkDescription(s.Name, s.Description)
}

// CheckBeside returns an error if both sets are global without priority, and have a variable in common.
func (s *Set) CheckBeside(other *Set) error {
	if s.ID == other.ID || !s.Global || !other.Global || s.Priority || other.Priority {
		return nil
	}
	for _, v := range s.Variables {
		if other.Variables.Like(v) != nil {
			return fault.New(fault.Invalid,
				"the global set %s has the %s variable %s too; remove one of the two, "+
					"or apply %s only to some projects or workspaces",
				other.Name, v.Category, v.Key, s.Name)
		}
	}
	return nil
}

// AppliedSet is a set, and the ways besides being global in which it applies to some workspace.
type AppliedSet struct {
	*Set
	ByProject, ByWorkspace bool
}

// rank orders sets by precedence: the higher rank wins. Only a set with a positive rank wins over the workspace's own
// variables. The more specific set ranks higher, except among priority sets, where the less specific does.
func (a AppliedSet) rank() int {
	const mostSpecific = 4
	specificity := 1
	switch {
	case a.Global:
		specificity = 0
	case a.ByWorkspace && (!a.Priority || !a.ByProject):
		specificity = 2
	}
	if a.OwnerID != "" {
		specificity += 2
	}
	if a.Priority {
		return mostSpecific + 1 - specificity
	}
	return specificity - mostSpecific - 1
}

// Sourced is a variable of a workspace, or of a set that applies to it.
type Sourced struct {
	Variable
	SetID string `json:"setID,omitempty"`
	Set   string `json:"set,omitempty" doc:"The name of the set. It is empty for the workspace's own variable."`
	// Priority is that of the set.
	Priority     bool   `json:"priority,omitempty"`
	Overridden   bool   `json:"overridden,omitempty" doc:"Another variable with this key and category wins."`
	OverriddenBy string `json:"overriddenBy,omitempty" doc:"What wins, in words."`
}

// Merge returns a workspace's variables with those of its sets, by key and then with the winner first.
// The order is HCP Terraform's: between sets of one rank, the first name by code points wins.
func Merge(own List, sets []AppliedSet) []Sourced {
	type ranked struct {
		Sourced
		rank int
	}
	var all []ranked
	for _, v := range own {
		all = append(all, ranked{Sourced: Sourced{Variable: v}})
	}
	for _, set := range sets {
		for _, v := range set.Variables {
			all = append(all, ranked{Sourced{Variable: v, SetID: set.ID, Set: set.Name, Priority: set.Priority}, set.rank()})
		}
	}
	slices.SortFunc(all, func(a, b ranked) int {
		return cmp.Or(Compare(a.Variable, b.Variable), cmp.Compare(b.rank, a.rank), cmp.Compare(a.Set, b.Set))
	})
	merged := make([]Sourced, len(all))
	for i, v := range all {
		v.Overridden = i > 0 && Compare(v.Variable, all[i-1].Variable) == 0
		merged[i] = v.Sourced
	}
	return merged
}
