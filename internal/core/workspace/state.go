package workspace

import (
	"furrow/internal/core/backend"
	"furrow/internal/core/state"
)

// State is what is known of a workspace's state.
type State struct {
	// Pinned is where the first write went. It is nil before that.
	Pinned *backend.Target `json:"pinned,omitempty"`
	// VersionID is the current version of hosted state.
	VersionID string `json:"versionID,omitempty"`
	Serial    int64  `json:"serial,omitempty"`
	Lineage   string `json:"lineage,omitempty"`
	Resources int    `json:"resources,omitempty"`
	// Empty is true only if the state is known to have nothing to destroy.
	Empty bool `json:"empty,omitempty"`
	// Unpublished is true while a person's write has outputs that dependents have not been given.
	Unpublished bool `json:"unpublished,omitempty"`
	// Adopted is true from a write that Furrow did not make until a plan has been seen to agree with it, or is approved.
	Adopted bool `json:"adopted,omitempty"`
	// WentBack is the same for a state that is older than one which the workspace has had.
	WentBack bool `json:"wentBack,omitempty"`
}

// Hosted reports whether the state is in Furrow, or nowhere yet.
func (s State) Hosted() bool { return s.Pinned == nil || s.Pinned.Hosted() }

// Encrypted reports whether OpenTofu encrypts the hosted state. Only that kind shows no resources and is not known to be empty.
func (s State) Encrypted() bool {
	return s.Hosted() && s.VersionID != "" && s.Resources == 0 && !s.Empty
}

// Observe records the latest state.
func (s *State) Observe(summary state.Summary) {
	s.Serial, s.Lineage, s.Resources, s.Empty = summary.Serial, summary.Lineage, summary.Managed(), summary.Empty()
}

// Notice records a state that someone other than Furrow may have written.
func (s *State) Notice(found state.Summary) {
	switch {
	case found.Lineage != s.Lineage:
		s.Adopted = !found.Empty()
	case found.Serial < s.Serial:
		s.WentBack = true
	case found.Serial > s.Serial:
		s.Adopted = true
	}
	s.Observe(found)
}
