package affected

import (
	"furrow/internal/core/readset"
	"furrow/internal/core/run"
)

// Code is the copies of a source that agree in all that the workspace reads.
type Code struct {
	ID run.CodeID `json:"id"`
	// Given is the copy that its last run was given. Newest is the last copy that was found to agree with that one.
	Given  Copy `json:"given"`
	Newest Copy `json:"newest"`
	// Reads is what its plans have read. It is nil until one has reported.
	Reads *readset.Set `json:"reads,omitempty"`
	// ApplyReads is what only applies have read. It passes to the next code, because a provisioner runs only when its
	// resource is made, and so most applies do not show what it reads.
	ApplyReads readset.Set `json:"applyReads,omitzero"`
	// Runs are the IDs of the runs that had this code, and that still matter.
	Runs []string `json:"runs,omitempty"`
	// Unreported is one of Runs that succeeded, and whose plan's reads are not known.
	Unreported string `json:"unreported,omitempty"`
	// Outdated says that two of its runs have turned out to have had different code, so that no copy can stand for both.
	Outdated bool `json:"outdated,omitempty"`
}

// Known reports whether the code's runs have said what they read. Until then every new copy counts as a change.
func (c *Code) Known() bool { return c.Reads != nil && c.Unreported == "" }

// Set returns what counts as the code, apart from the spec's globs.
func (c *Code) Set() readset.Set {
	switch {
	case c.Unreported != "":
		return readset.Everything(c.Unreported + " did not record what it read; the next apply or drift check will")
	case c.Reads == nil:
		return readset.Everything("no plan of this code has said yet what it reads")
	}
	return c.reported()
}

func (c *Code) reported() readset.Set {
	if c.Reads == nil {
		return c.ApplyReads
	}
	return readset.Merge(*c.Reads, c.ApplyReads)
}

// passOver reports whether a copy has this code, and if so takes it as the newest.
func (c *Code) passOver(next Copy, paths []string, diff Differ) (bool, error) {
	switch {
	case c.Outdated || next.Subdir != c.Given.Subdir:
		return false, nil
	case next == c.Newest:
		return true, nil
	case !c.Known():
		return false, nil
	}
	touched, err := Touched(c.reported(), paths, c.Newest, next, diff)
	if err != nil || touched {
		return false, err
	}
	c.Newest = next
	return true, nil
}

// judgeAgain takes back the copies that were passed over, if more counts now and they have changed it.
func (c *Code) judgeAgain(paths []string, diff Differ) error {
	touched, err := Touched(c.Set(), paths, c.Given, c.Newest, diff)
	if touched {
		c.Newest = c.Given
	}
	return err
}
