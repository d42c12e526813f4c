package workspace

import "furrow/internal/core/run"

// Followed says that a Repository declares the workspace, and at which commit it last did.
// A new commit changes this and the workspace's Archive, but not its spec.
type Followed struct {
	RepositoryID string     `json:"repositoryID"`
	Revision     string     `json:"revision"`
	Ref          string     `json:"ref,omitempty"`
	Commit       run.Commit `json:"commit,omitzero"`
}

// RunsFollowedCommit reports whether the code is the commit from which a Repository has applied the document.
func (s Spec) RunsFollowedCommit() bool { return s.Upload != nil && s.Upload.Repository != "" }
