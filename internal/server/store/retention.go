package store

import (
	"time"

	"furrow/internal/core/run"
)

// TakeChore reports whether a chore is the caller's to do: no server has begun it within the interval.
func (tx *Tx) TakeChore(name string, now time.Time, every time.Duration) (bool, error) {
	const query = `INSERT INTO chores (name, started_at) VALUES ($1, $2)
		ON CONFLICT (name) DO UPDATE SET started_at = $2 WHERE chores.started_at <= $3 RETURNING name`
	taken, err := column[string](tx, query, name, now.UnixMilli(), now.Add(-every).UnixMilli())
	return len(taken) > 0, err
}

// RunPart is a part of a run that retention can delete.
type RunPart int

// The parts, as bits.
const (
	RunLogs RunPart = 1 << iota
	RunPlan
)

// UnprunedRuns reads a page of the ended runs that still have a part. Checks are trimmed by count, and are left out.
func (tx *Tx) UnprunedRuns(part RunPart, after string, limit int) ([]*run.Run, error) {
	return listed(tx, tx.runPlaceholder, `SELECT id, body FROM runs
		WHERE id > $1 AND NOT is_open AND NOT is_check AND (pruned & $2) = 0 ORDER BY id LIMIT $3`, after, int(part), limit)
}

// MarkPruned records that a run has lost a part.
func (tx *Tx) MarkPruned(runID string, part RunPart) error {
	return tx.exec(`UPDATE runs SET pruned = pruned | $2 WHERE id = $1`, runID, int(part))
}

// DeleteLog deletes a phase's log.
func (tx *Tx) DeleteLog(runID string, phase run.Phase) error {
	return tx.exec(`DELETE FROM log_chunks WHERE run_id = $1 AND phase = $2`, runID, string(phase))
}

// HasJob reports whether a worker may still write for the subject.
func (tx *Tx) HasJob(subjectID string) (bool, error) {
	ids, err := column[string](tx, `SELECT id FROM jobs WHERE subject_id = $1`, subjectID)
	return len(ids) > 0, err
}

// WorkspacesWithHistory lists a page of the workspaces that have more than a number of state versions.
func (tx *Tx) WorkspacesWithHistory(versions int, after string, limit int) ([]string, error) {
	return column[string](tx, `SELECT workspace_id FROM state_versions WHERE workspace_id > $1 AND NOT pending
		GROUP BY workspace_id HAVING COUNT(*) > $2 ORDER BY workspace_id LIMIT $3`, after, versions, limit)
}

// DeleteStateVersion deletes a state version and its blobs.
func (tx *Tx) DeleteStateVersion(id string) error {
	if err := tx.exec(`DELETE FROM blobs WHERE owner_id = $1`, id); err != nil {
		return err
	}
	return tx.exec(`DELETE FROM state_versions WHERE id = $1`, id)
}

// SourcesAfter reads a page of all sources.
func (tx *Tx) SourcesAfter(after string, limit int) ([]*Source, error) {
	return listed(tx, tx.sourcePlaceholder, `SELECT id, body FROM sources WHERE id > $1 ORDER BY id LIMIT $2`,
		after, limit)
}
