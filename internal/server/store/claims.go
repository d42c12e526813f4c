package store

import (
	"database/sql"
	"time"
)

// Claim is a worker's request for a job.
type Claim struct {
	Pool              string
	Worker, LeaseHash string
	Checks            bool
	Now, ExpiresAt    time.Time
}

// steering is how long a check waits for the worker that it is steered to, before any may take it.
const steering = 2 * time.Second

// fullGates selects the profiles that allow no further check. $1 is a minute ago.
const fullGates = `SELECT g.profile_id FROM gates g WHERE
	g.max_concurrent BETWEEN 1 AND (SELECT COUNT(*) FROM job_gates x JOIN jobs j ON j.id = x.job_id WHERE x.profile_id = g.profile_id AND x.claimed_at IS NOT NULL)
	OR g.max_per_minute BETWEEN 1 AND (SELECT COUNT(*) FROM job_gates x WHERE x.profile_id = g.profile_id AND x.claimed_at > $1)`

// ClaimJob gives the worker the first job in its pool's queue, or returns ErrNotFound.
func (tx *Tx) ClaimJob(c Claim) (*Job, error) {
	for {
		job, gated, err := tx.claimFirst(c)
		if err != nil || !gated {
			return job, err
		}
		if passed, err := tx.passGates(job, c.Now); passed || err != nil {
			return job, err
		}
	}
}

// claimFirst also says whether the job is a check that counts against gates, which seemed to have room.
func (tx *Tx) claimFirst(c Claim) (job *Job, gated bool, err error) {
	last := Background
	if c.Checks {
		last = ScheduledCheck
	}
	job, err = first(collect(tx, func(rows *sql.Rows) (*Job, error) { return scanJobAnd(rows, &gated) },
		`UPDATE jobs SET status = 'claimed', worker = $2, lease_hash = $3, expires_at = $4, claimed_at = $5
		WHERE id = (SELECT id FROM jobs q WHERE status = 'queued' AND pool_id = $6 AND priority <= $7 AND (priority < $8
			OR (steered_to IN ('', $2) OR queued_at <= $9) AND NOT EXISTS (SELECT 1 FROM job_gates own WHERE own.job_id = q.id AND own.profile_id IN (`+fullGates+`)))
			ORDER BY priority, queued_at LIMIT 1`+tx.skipLocked()+`)
		RETURNING `+jobColumns+`, priority = $8 AND EXISTS (SELECT 1 FROM job_gates WHERE job_id = jobs.id)`,
		c.Now.Add(-time.Minute).UnixMilli(), c.Worker, c.LeaseHash, millis(c.ExpiresAt), c.Now.UnixMilli(), c.Pool, int(last), int(ScheduledCheck), c.Now.Add(-steering).UnixMilli()))
	return job, gated, err
}

// passGates counts a claimed check against its gates, or puts it back if another has taken the room.
func (tx *Tx) passGates(job *Job, now time.Time) (passed bool, err error) {
	// Claims take turns here, or two could each see room for one more.
	if _, err := column[string](tx, `SELECT profile_id FROM gates ORDER BY profile_id`+tx.forUpdate()); err != nil {
		return false, err
	}
	full, err := column[string](tx, `SELECT profile_id FROM job_gates WHERE job_id = $2 AND profile_id IN (`+fullGates+`)`, now.Add(-time.Minute).UnixMilli(), job.ID)
	switch {
	case err != nil:
		return false, err
	case len(full) > 0:
		return false, tx.exec(`UPDATE jobs SET status = 'queued', worker = '', lease_hash = '', expires_at = NULL, claimed_at = NULL WHERE id = $1`, job.ID)
	}
	return true, tx.exec(`UPDATE job_gates SET claimed_at = $2 WHERE job_id = $1`, job.ID, now.UnixMilli())
}

// gateChecks counts against a profile's gate the checks that its users have queued or running already.
func (tx *Tx) gateChecks(profile *Document) error {
	return tx.exec(`INSERT INTO job_gates (job_id, profile_id, claimed_at) SELECT id, CAST($1 AS TEXT), claimed_at FROM jobs WHERE priority = $2 AND workspace_id IN
		(SELECT workspace_id FROM links WHERE org_id = $3 AND (kind = $4 AND name = $5 OR kind = $6 AND name = $7)) ON CONFLICT DO NOTHING`,
		profile.ID, int(ScheduledCheck), profile.OrgID, string(ToProfile), profile.Name, string(ToClass), profile.Spec.Profile.DefaultFor)
}

// TrimGates forgets the checks that no longer count against any gate.
func (tx *Tx) TrimGates(now time.Time) error {
	return tx.exec(`DELETE FROM job_gates WHERE COALESCE(claimed_at, 0) <= $1 AND NOT EXISTS (SELECT 1 FROM jobs WHERE id = job_id)`, now.Add(-time.Minute).UnixMilli())
}
