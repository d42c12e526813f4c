package workspace

import (
	"time"

	"furrow/internal/core/backend"
	"furrow/internal/core/state"
)

// State is what is known of a workspace's state.
type State struct {
	// Pinned is where the first write went, or where a plan found state before that. It is nil until then.
	Pinned *backend.Target `json:"pinned,omitempty"`
	// VersionID is the current version of hosted state.
	VersionID string `json:"versionID,omitempty"`
	Serial    int64  `json:"serial,omitempty"`
	Lineage   string `json:"lineage,omitempty"`
	Resources int    `json:"resources,omitempty"`
	// Empty is true only if the state is known to have nothing to destroy.
	Empty bool `json:"empty,omitempty"`
	// Encrypted says that OpenTofu encrypts the state. It is always stored, since its absence marks schema 9.
	Encrypted bool `json:"encrypted"`
	// Unpublished is true while a person's write has outputs that dependents have not been given.
	Unpublished bool `json:"unpublished,omitempty"`
	// Adopted is true from a write that Furrow did not make until a plan has been seen to agree with it, or is approved.
	Adopted bool `json:"adopted,omitempty"`
	// WentBack is like Adopted, for a state that is older than another which the workspace has had.
	WentBack bool `json:"wentBack,omitempty"`
	// Newest is the state that it went back from. It means nothing unless WentBack is true.
	Newest NewestState `json:"newest,omitzero"`
	// NoticedAt is when a run last found a write that Furrow did not make.
	NoticedAt time.Time `json:"noticedAt,omitzero"`
	// Seen is true from the plan that found existing state until an apply has run on it. See OnlySeenState.
	Seen bool `json:"seen,omitempty"`
	// MayFollowModule is set for a workspace that was declared natively, by a Furrow that reads modules' backend blocks.
	MayFollowModule bool          `json:"mayFollowModule,omitempty"`
	Found           *FoundBackend `json:"found,omitempty"`
	// Migrating is true while the destination of a migration is reserved.
	Migrating bool `json:"migrating,omitempty"`
	// DamagedRecord is the label of the version or the file that was last found damaged. See Workspace.StateDamaged.
	DamagedRecord string `json:"damagedRecord,omitempty"`
	// OutsideWrite is set if the state has been written outside any run since a run failed.
	OutsideWrite *OutsideWrite `json:"outsideWrite,omitempty"`
}

// NewestState is enough to know a state again once it has been put back.
type NewestState struct {
	// VersionID is empty if the state is not hosted.
	VersionID string `json:"versionID,omitempty"`
	Serial    int64  `json:"serial,omitempty"`
	Resources int    `json:"resources,omitempty"`
	Adopted   bool   `json:"adopted,omitempty"`
	// LeftAt is when an older state was found in its place.
	LeftAt time.Time `json:"leftAt,omitzero"`
}

// reachedBy reports whether a state in the user's own backend is no older than this one.
// Serials say nothing after a hosted state has gone back, since a rollback raises them.
func (n NewestState) reachedBy(found state.Summary) bool {
	return n.VersionID == "" && found.Serial >= n.Serial && found.Managed() >= n.Resources
}

// GoBack records that an older state is about to replace this one.
func (s *State) GoBack(now time.Time) {
	if s.WentBack {
		return
	}
	s.WentBack = true
	s.Newest = NewestState{
		VersionID: s.VersionID,
		Serial:    s.Serial,
		Resources: s.Resources,
		Adopted:   s.Adopted,
		LeftAt:    now.UTC(),
	}
}

// GoForward records that the newest state is back, which leaves things as if it had never been away.
func (s *State) GoForward() {
	s.WentBack = false
	s.Adopted = s.Newest.Adopted
	s.Newest = NewestState{}
}

// Hosted reports whether the state is in Furrow, or nowhere yet.
func (s State) Hosted() bool { return s.Pinned == nil || s.Pinned.Hosted() }

// HostedEncrypted reports whether Furrow keeps the state, and cannot see what is in it.
func (s State) HostedEncrypted() bool { return s.Hosted() && s.VersionID != "" && s.Encrypted }

// MoveTo pins the state to a place of which nothing is known yet.
func (s *State) MoveTo(target backend.Target) {
	s.Pinned = &target
	s.VersionID = ""
	s.Serial = 0
	s.Lineage = ""
	s.Resources = 0
	s.Empty = false
	s.Encrypted = false
	s.Unpublished = false
	s.Adopted = false
	s.WentBack = false
	s.Seen = false
}

// Observe records the latest state.
func (s *State) Observe(summary state.Summary) {
	s.Serial = summary.Serial
	s.Lineage = summary.Lineage
	s.Resources = summary.Managed()
	s.Empty = summary.Empty()
	s.Encrypted = summary.Encrypted
}

// Notice records a state that someone other than Furrow may have written.
func (s *State) Notice(found state.Summary, now time.Time) {
	switch {
	case found.Lineage != s.Lineage:
		s.Adopted = !found.Empty()
	case found.Serial < s.Serial:
		s.GoBack(now)
	case s.WentBack && s.Newest.reachedBy(found):
		same := found.Serial == s.Newest.Serial && found.Managed() == s.Newest.Resources
		s.GoForward()
		s.Adopted = s.Adopted || !same
	case found.Serial > s.Serial:
		s.Adopted = true
	}
	s.Observe(found)
}

// LeftResources reports whether a removed workspace's state is known to hold resources.
func (w *Workspace) LeftResources() bool {
	return w.Removed && w.State.Pinned != nil && (w.State.Resources > 0 || w.State.HostedEncrypted())
}
