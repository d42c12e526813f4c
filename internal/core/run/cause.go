package run

import "furrow/internal/core/tree"

// maxCauseFiles is how many files a Cause lists.
const maxCauseFiles = 20

// Cause is the changes to a workspace's code that have led to a run.
type Cause struct {
	Files []ChangedFile `json:"files" doc:"The first 20."`
	Total int           `json:"total"`
	Since string        `json:"since,omitempty" doc:"The revision that the files are compared with."`
}

// ChangedFile is a file that a workspace reads, and that has changed.
type ChangedFile struct {
	Path   string          `json:"path" doc:"From the top of the source."`
	Change tree.ChangeKind `json:"change" enum:"added,removed,modified"`
}

// CauseOf describes the changes since a revision. It returns nil if there are none.
func CauseOf(changes []tree.Change, since string) *Cause {
	if len(changes) == 0 {
		return nil
	}
	cause := &Cause{Total: len(changes), Since: since}
	for _, change := range changes[:min(len(changes), maxCauseFiles)] {
		cause.Files = append(cause.Files, ChangedFile{Path: change.Path, Change: change.Kind})
	}
	return cause
}

// Unlisted returns how many more files have changed than the cause lists.
func (c *Cause) Unlisted() int { return c.Total - len(c.Files) }
