package store

import (
	"time"

	"furrow/internal/core/run"
	"furrow/internal/core/source"
)

// Source is a repository or archive, as one identity sees it. All the workspaces that fetch it
// with the same credentials share it, so it is polled once.
type Source struct {
	ID      string             `json:"id"`
	OrgID   string             `json:"orgID"`
	Address source.Address     `json:"address"`
	Env     map[string]string  `json:"env,omitempty"`
	Git     source.Credentials `json:"git,omitzero"`
	// RepositoryID names the Repository whose credentials it is fetched with, in place of Git.
	RepositoryID string `json:"repositoryID,omitempty"`
	// Pool is the one that fetches it, whose workers have an identity of their own.
	Pool string `json:"pool,omitempty"`

	// ForPreviews sets it apart from the source that real runs use.
	ForPreviews bool `json:"forPreviews,omitempty"`
	// Merge is set if the source is a commit's merge into the one that Address names.
	Merge SourceMerge `json:"merge,omitzero"`

	// Revision and Archive are from the last fetch that worked.
	Revision string `json:"revision,omitempty"`
	Archive  string `json:"archive,omitempty"`
	// Commit describes Revision, if that is a git commit.
	Commit run.Commit `json:"commit,omitzero"`
	// Ref is the full name of the git branch or tag that it follows.
	Ref string `json:"ref,omitempty"`
	// Subdir is the directory in Archive that a registry or a page names as the module.
	Subdir string `json:"subdir,omitempty"`
	// LFSChecked says that Archive was fetched with its git LFS content, or has been searched for pointers.
	LFSChecked bool `json:"lfsChecked,omitempty"`
	// Refetch asks for Archive again, even if its revision is still the source's.
	Refetch bool `json:"refetch,omitempty"`
	// Uploaded is the archive that the running fetch has sent, and QueuedAt when that was asked for.
	Uploaded string    `json:"uploaded,omitempty"`
	QueuedAt time.Time `json:"queuedAt,omitzero"`
	// CheckedAt is when the last finished fetch was asked for; it saw the source at least that late.
	CheckedAt time.Time `json:"checkedAt,omitzero"`
	Failure   string    `json:"failure,omitempty"`
	Failures  int       `json:"failures,omitempty"`
	// Terminal says that trying again cannot cure Failure, as it cannot a conflict.
	Terminal bool `json:"terminal,omitempty"`
}

// SourceMerge says what a source merges.
type SourceMerge struct {
	Head string `json:"head"`
	// BranchID is the source of the base branch. All merges into one branch share a worker's cache.
	BranchID string `json:"branchID"`
	// BaseArchive is the base's tree, so the fetch need send only what the merge changes.
	BaseArchive string `json:"baseArchive"`
}

// Known returns the revision that a fetch need not download.
func (s *Source) Known() string {
	if s.Refetch {
		return ""
	}
	return s.Revision
}

// TakeCopyOf starts a new source with what another has fetched. It is fetched itself before any run starts.
func (s *Source) TakeCopyOf(other *Source) {
	s.Revision = other.Revision
	s.Archive = other.Archive
	s.Commit = other.Commit
	s.Ref = other.Ref
	s.LFSChecked = other.LFSChecked
	s.Refetch = other.Refetch
}

// Settled reports whether the source is stored and cannot change, so that it needs no polling.
func (s *Source) Settled() bool { return s.Address.Pinned() && s.Archive != "" && !s.Refetch }

// Source finds a source.
func (tx *Tx) Source(id string) (*Source, error) {
	return first(bodies[Source](tx, `SELECT id, body FROM sources WHERE id = $1`, id))
}

// SaveSource stores a source, and leaves its due time alone.
func (tx *Tx) SaveSource(s *Source) error {
	repository := ""
	if s.Address.Kind == source.Git {
		repository = source.Repository(s.Address.URL)
	}
	return tx.save(
		`INSERT INTO sources (id, body, repository) VALUES ($1, $2, $3) ON CONFLICT (id) DO UPDATE SET body = $2`,
		s.ID, s, repository,
	)
}

// DeleteSource deletes a source.
func (tx *Tx) DeleteSource(id string) error { return tx.exec(`DELETE FROM sources WHERE id = $1`, id) }

// ScheduleSource makes a source due at a time, unless it is due sooner.
func (tx *Tx) ScheduleSource(id string, at time.Time) error {
	tx.notify(TopicSources)
	return tx.exec(`UPDATE sources SET due_at = $2 WHERE id = $1 AND (due_at IS NULL OR due_at > $2)`, id, at.UnixMilli())
}

// ScheduleRepository makes due every source of a git repository, and returns how many there are.
func (tx *Tx) ScheduleRepository(repository string, now time.Time) (int, error) {
	tx.notify(TopicSources)
	ids, err := column[string](tx, `UPDATE sources SET due_at = $2 WHERE repository = $1 RETURNING id`,
		repository, now.UnixMilli())
	return len(ids), err
}

// TakeDueSources returns the due sources that have no job, and clears their due times.
func (tx *Tx) TakeDueSources(now time.Time) ([]*Source, error) {
	return listed(tx, tx.sourcePlaceholder, `UPDATE sources SET due_at = NULL
		WHERE id IN (SELECT id FROM sources s WHERE due_at <= $1
		AND NOT EXISTS (SELECT 1 FROM jobs WHERE subject_id = s.id) ORDER BY due_at LIMIT 500`+tx.skipLocked()+
		`) RETURNING id, body`, now.UnixMilli())
}
