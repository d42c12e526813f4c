package store

import (
	"time"

	"furrow/internal/protocol"
)

// A Repository's progress is in its document. Its row here says when it is due, and which source it follows.

// Repositories reads an organization's Repositories, by name. It has a placeholder for each that is damaged.
func (tx *Tx) Repositories(orgID string) ([]*Document, error) {
	return tx.listDocuments(`org_id = $1 AND kind = $2 ORDER BY name`, orgID, string(protocol.KindRepository))
}

// WakeRepository makes a Repository due.
func (tx *Tx) WakeRepository(doc *Document, now time.Time) error {
	if err := tx.AskForge(doc); err != nil {
		return err
	}
	tx.notify(TopicRepositories)
	return tx.exec(`INSERT INTO repositories (id, org_id, source_id, due_at, taken_by) VALUES ($1, $2, '', $3, '')
		ON CONFLICT (id) DO UPDATE SET due_at = $3, taken_by = ''`, doc.ID, doc.OrgID, now.UnixMilli())
}

// WakeRepositories makes all of an organization's Repositories due.
func (tx *Tx) WakeRepositories(orgID string, now time.Time) error {
	// A new token may have a rate limit of its own.
	err := tx.exec(`UPDATE forge_watches SET asked = asked + 1, due_at = 0, paused_until = 0 WHERE org_id = $1`, orgID)
	if err != nil {
		return err
	}
	tx.notify(TopicPullRequests)
	tx.notify(TopicRepositories)
	return tx.exec(`UPDATE repositories SET due_at = $2, taken_by = '' WHERE org_id = $1`, orgID, now.UnixMilli())
}

// WakeFollowers makes due the Repositories that follow a source, and the pull requests that wait for it.
func (tx *Tx) WakeFollowers(sourceID string, now time.Time) error {
	if err := tx.wakeForSource(sourceID); err != nil {
		return err
	}
	tx.notify(TopicRepositories)
	return tx.exec(`UPDATE repositories SET due_at = $2, taken_by = '' WHERE source_id = $1`, sourceID, now.UnixMilli())
}

// HasDueRepositories reports whether TakeDueRepositories would find any, without a write.
func (tx *Tx) HasDueRepositories(now time.Time) (bool, error) {
	return first(column[bool](tx, `SELECT EXISTS (SELECT 1 FROM repositories WHERE due_at <= $1)`, now.UnixMilli()))
}

// TakeDueRepositories returns the IDs of some Repositories that are due. Unless the taker puts one back, it is due
// again at until.
func (tx *Tx) TakeDueRepositories(taker string, now, until time.Time, most int) ([]string, error) {
	return column[string](tx, `UPDATE repositories SET due_at = $2, taken_by = $3
		WHERE id IN (SELECT id FROM repositories WHERE due_at <= $1 ORDER BY due_at LIMIT $4`+tx.skipLocked()+
		`) RETURNING id`, now.UnixMilli(), until.UnixMilli(), taker, most)
}

// PutBackRepository sets when a taken Repository is due next, which is never for the zero time. If something has woken
// the Repository since it was taken, it stays due.
func (tx *Tx) PutBackRepository(id, taker string, due time.Time) error {
	if err := tx.wakeForBranch(id); err != nil {
		return err
	}
	return tx.exec(`UPDATE repositories SET due_at = $3, taken_by = '' WHERE id = $1 AND taken_by = $2`,
		id, taker, millis(due))
}

// FollowSource records which source a Repository follows. The ID is empty for none.
func (tx *Tx) FollowSource(id, sourceID string) error {
	return tx.exec(`UPDATE repositories SET source_id = $2 WHERE id = $1 AND source_id <> $2`, id, sourceID)
}

// FollowedSource reads the source that a Repository follows.
func (tx *Tx) FollowedSource(id string) (*Source, error) {
	const query = `SELECT id, body FROM sources WHERE id = (SELECT source_id FROM repositories WHERE id = $1)`
	return first(bodies[Source](tx, query, id))
}

// SourceUsed reports whether a workspace, a preview or a pull request fetches the source, or a Repository follows it.
func (tx *Tx) SourceUsed(orgID, sourceID string) (bool, error) {
	return first(column[bool](tx, `SELECT EXISTS (SELECT 1 FROM links WHERE org_id = $1 AND kind = $2 AND name = $3)
		OR EXISTS (SELECT 1 FROM preview_parts WHERE kind = 'source' AND name = $3)
		OR EXISTS (SELECT 1 FROM repositories WHERE source_id = $3)
		OR EXISTS (SELECT 1 FROM pull_requests WHERE source_id = $3 OR branch_id = $3)`, orgID, string(ToSource), sourceID))
}

// SourcesIn returns the IDs of the sources that an organization has in a git repository, as source.Repository names it.
func (tx *Tx) SourcesIn(orgID, repository string) ([]string, error) {
	return column[string](tx, `SELECT id FROM sources s WHERE repository = $1
		AND (EXISTS (SELECT 1 FROM links WHERE org_id = $2 AND kind = $3 AND name = s.id)
		OR EXISTS (SELECT 1 FROM repositories WHERE source_id = s.id AND org_id = $2)
		OR EXISTS (SELECT 1 FROM pull_requests WHERE branch_id = s.id AND org_id = $2)) ORDER BY id`,
		repository, orgID, string(ToSource))
}

// PollSourcesIn makes those sources due, and returns how many there are.
func (tx *Tx) PollSourcesIn(orgID, repository string, now time.Time) (int, error) {
	ids, err := tx.SourcesIn(orgID, repository)
	if err != nil {
		return 0, err
	}
	for _, id := range ids {
		if err := tx.ScheduleSource(id, now); err != nil {
			return 0, err
		}
	}
	return len(ids), nil
}
