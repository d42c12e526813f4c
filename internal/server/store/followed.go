package store

import (
	"database/sql"
	"time"
)

// FollowedAt says when a run that needs its CLI was last followed. It is zero for any other run.
func (tx *Tx) FollowedAt(runID string) (time.Time, error) {
	at, err := first(column[sql.NullInt64](tx, `SELECT followed_at FROM runs WHERE id = $1`, runID))
	return fromMillis(at), err
}

// NoteFollowed records that someone follows a run, if it needs its CLI.
func (tx *Tx) NoteFollowed(runID string, now time.Time) error {
	return tx.exec(`UPDATE runs SET followed_at = $2 WHERE id = $1 AND followed_at < $2`, runID, now.UnixMilli())
}

// UnfollowedRun is a run that needs its CLI, and has not heard from it lately.
type UnfollowedRun struct{ ID, WorkspaceID string }

// UnfollowedRuns lists those that nobody has followed since a time. It leaves out a run that is alone
// in its workspace and has no job, since that is in nobody's way.
func (tx *Tx) UnfollowedRuns(since time.Time) ([]UnfollowedRun, error) {
	return collect(tx, func(rows *resultRows) (r UnfollowedRun, err error) {
		err = rows.Scan(&r.ID, &r.WorkspaceID)
		return r, err
	}, `SELECT id, workspace_id FROM runs r WHERE followed_at <= $1
		AND (EXISTS (SELECT 1 FROM jobs WHERE subject_id = r.id)
			OR EXISTS (SELECT 1 FROM runs o WHERE o.workspace_id = r.workspace_id AND o.is_open = TRUE AND o.id <> r.id))
		ORDER BY followed_at`, since.UnixMilli())
}

// ProbeRuns changes nothing, and fails if the database would not take a write to a run.
func (tx *Tx) ProbeRuns() error { return tx.NoteFollowed("", time.Time{}) }
