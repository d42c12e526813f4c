package store

import (
	"errors"
	"time"
)

// ParkJob sets aside a job that no worker is doing, and which damage keeps from being ended. It keeps its status,
// since an apply may have begun, but counts against no share of the slots and no limit on checks.
func (tx *Tx) ParkJob(id string, now time.Time) error {
	const park = `UPDATE jobs SET expires_at = NULL, queued_at = $2 WHERE id = $1
		AND (expires_at <= $2 OR status = 'claimed')`
	return errors.Join(tx.exec(park, id, now.UnixMilli()), tx.exec(`DELETE FROM job_gates WHERE job_id = $1`, id))
}

// UnparkJobs lets the leases of the jobs that were parked before a time run out again.
func (tx *Tx) UnparkJobs(before time.Time) error {
	return tx.exec(`UPDATE jobs SET expires_at = $1
		WHERE status IN ('claimed', 'started') AND expires_at IS NULL AND queued_at <= $1`, before.UnixMilli())
}
