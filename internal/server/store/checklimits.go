package store

import (
	"time"

	"furrow/internal/core/queue"
)

// The table gates holds the Profiles' check limits, and job_gates the checks that count against them.

// CheckFilter selects among a pool's scheduled checks.
type CheckFilter struct {
	Pool string
	// A check that has an affinity for another worker is passed over, unless it was queued by AnyWorkerBy.
	Worker      string
	AnyWorkerBy time.Time
	// ExceptProfiles passes over the checks that count against the limits of these.
	ExceptProfiles []string
}

// QueuedCheck is a scheduled check's job. Limited says that it counts against some Profile's limits.
type QueuedCheck struct {
	*Job
	Limited bool
}

// LockOldestCheck locks the oldest check that fits the filter. It finds none while any other job of the pool waits.
func (tx *Tx) LockOldestCheck(f CheckFilter) (QueuedCheck, error) {
	const limits = `SELECT 1 FROM job_gates WHERE job_id = q.id`
	// As a condition of its own, the look at the lanes would have SQLite step through every check.
	query := `SELECT ` + jobColumns + `, EXISTS (` + limits + `) FROM jobs q
		WHERE status = 'queued' AND pool_id = $1 AND (steered_to IN ('', $2) OR queued_at <= $3)
		AND priority = (SELECT 2 WHERE NOT EXISTS (SELECT 1 FROM ` + inLanes + `))`
	where := binding(f.Pool, f.Worker, f.AnyWorkerBy.UnixMilli())
	if len(f.ExceptProfiles) > 0 {
		query += ` AND NOT EXISTS (` + limits + ` AND profile_id IN ` + where.list(f.ExceptProfiles) + `)`
	}
	return first(collect(tx, func(rows *resultRows) (check QueuedCheck, err error) {
		check.Job, err = scanJobAnd(rows, &check.Limited)
		return check, err
	}, query+` ORDER BY queued_at LIMIT 1`+tx.skipLocked(), where.args...))
}

// LockCheckLimits reads every Profile's limits, and their use since a time. Claims take turns here,
// or two could each see room for one more.
func (tx *Tx) LockCheckLimits(since time.Time) ([]queue.CheckLimit, error) {
	err := tx.exec(`SELECT profile_id FROM gates WHERE profile_id <> $1 ORDER BY profile_id`+tx.forUpdate(), "")
	if err != nil {
		return nil, err
	}
	return collect(tx, func(rows *resultRows) (l queue.CheckLimit, err error) {
		err = rows.Scan(&l.ProfileID, &l.MaxConcurrent, &l.MaxPerMinute, &l.Running, &l.InLastMinute)
		return l, err
	}, `SELECT g.profile_id, g.max_concurrent, g.max_per_minute,
		(SELECT COUNT(*) FROM job_gates x JOIN jobs j ON j.id = x.job_id
			WHERE x.profile_id = g.profile_id AND x.claimed_at IS NOT NULL),
		(SELECT COUNT(*) FROM job_gates x WHERE x.profile_id = g.profile_id AND x.claimed_at > $1)
		FROM gates g`, since.UnixMilli())
}

// LimitingProfiles lists the IDs of the Profiles against whose limits a check counts.
func (tx *Tx) LimitingProfiles(jobID string) ([]string, error) {
	return column[string](tx, `SELECT profile_id FROM job_gates WHERE job_id = $1`, jobID)
}

// CountCheck counts a claimed check against its limits.
func (tx *Tx) CountCheck(jobID string, now time.Time) error {
	return tx.exec(`UPDATE job_gates SET claimed_at = $2 WHERE job_id = $1`, jobID, now.UnixMilli())
}

// limitChecks counts against a Profile's limits the checks that its users have queued or running already.
func (tx *Tx) limitChecks(profile *Document) error {
	return tx.exec(`INSERT INTO job_gates (job_id, profile_id, claimed_at)
		SELECT id, CAST($1 AS TEXT), claimed_at FROM jobs WHERE priority = $2 AND workspace_id IN
		(SELECT workspace_id FROM links WHERE org_id = $3 AND (kind = $4 AND name = $5 OR kind = $6 AND name = $7))
		ON CONFLICT DO NOTHING`,
		profile.ID, int(queue.ScheduledCheck), profile.OrgID,
		string(ToProfile), profile.Name, string(ToClass), profile.Spec.Profile.DefaultFor)
}

// TrimGates forgets the checks that have ended, and were claimed by a time.
func (tx *Tx) TrimGates(now time.Time) error {
	claimedBy := now.Add(-queue.RatePeriod)
	return tx.exec(`DELETE FROM job_gates WHERE COALESCE(claimed_at, 0) <= $1
		AND NOT EXISTS (SELECT 1 FROM jobs WHERE id = job_id)`, claimedBy.UnixMilli())
}
