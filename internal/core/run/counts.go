package run

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"
)

// Counts say how much a plan does. As in the engine's "Plan:" line, a replacement both adds and destroys.
type Counts struct {
	Add     int `json:"add"`
	Change  int `json:"change"`
	Destroy int `json:"destroy"`
	Import  int `json:"import,omitempty"`
	Move    int `json:"move,omitempty"`
	Forget  int `json:"forget,omitempty"`
	// Refresh counts the resources whose changes outside the engine a refresh-only plan records.
	Refresh int `json:"refresh,omitempty"`
	// Outputs counts the outputs that are added, changed or removed.
	Outputs int `json:"outputs,omitempty"`
}

// String words the counts, as in "1 to import, 2 to add, 0 to change, 0 to destroy, 1 to forget".
// A plan that adds, changes and destroys nothing says only what it does, as in "1 to move".
func (c Counts) String() string {
	if !c.ChangesInfrastructure() && c != (Counts{}) {
		return strings.Join(c.StateOnly(), ", ")
	}
	var parts []string
	rest := c.StateOnly()
	if c.Import > 0 {
		// The engines put imports first.
		parts = append(parts, rest[0])
		rest = rest[1:]
	}
	parts = append(parts, figure(c.Add, "to add"), figure(c.Change, "to change"), figure(c.Destroy, "to destroy"))
	return strings.Join(append(parts, rest...), ", ")
}

// Short words the counts for a table, as in "+2 ~0 -0, 1 to import". It is empty for a plan that does nothing.
func (c Counts) Short() string {
	var parts []string
	if c.ChangesInfrastructure() {
		parts = append(parts, fmt.Sprintf("+%d ~%d -%d", c.Add, c.Change, c.Destroy))
	}
	return strings.Join(append(parts, c.StateOnly()...), ", ")
}

// ChangesInfrastructure reports whether the plan adds, changes or destroys a resource.
func (c Counts) ChangesInfrastructure() bool { return c.Add+c.Change+c.Destroy > 0 }

// Destructive reports whether the plan ends the management of a resource.
// That includes forgetting a resource, which then lives on with no state to track it.
func (c Counts) Destructive() bool { return c.Destroy+c.Forget > 0 }

// StateOnly words each thing that the plan does to the state alone. Outputs change with most
// resources, so they are mentioned only if no resource is added, changed or destroyed.
func (c Counts) StateOnly() []string {
	var parts []string
	mention := func(n int, words string) {
		if n > 0 {
			parts = append(parts, figure(n, words))
		}
	}
	mention(c.Import, "to import")
	mention(c.Move, "to move")
	mention(c.Forget, "to forget")
	mention(c.Refresh, "to refresh")
	switch {
	case c.ChangesInfrastructure():
	case c.Outputs == 1:
		mention(c.Outputs, "output to change")
	default:
		mention(c.Outputs, "outputs to change")
	}
	return parts
}

func figure(n int, words string) string { return humanize.Comma(int64(n)) + " " + words }
