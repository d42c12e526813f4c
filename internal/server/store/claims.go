package store

import (
	"strings"

	"furrow/internal/core/queue"
	"furrow/internal/protocol"
)

// A lane is a project's jobs of one kind of work. It is one column, so that an index can leap from lane to lane.
func lane(work queue.Work, project string) string { return string(work) + "/" + project }

func splitLane(lane string) (queue.Work, string) {
	work, project, _ := strings.Cut(lane, "/")
	return queue.Work(work), project
}

// inLanes selects the queued jobs of pool $1 that are not scheduled checks. It repeats the condition of jobs_lanes.
const inLanes = `jobs WHERE status = 'queued' AND pool_id = $1 AND priority < 2`

// InQueue returns what the rules of the queue know of the job.
func (j *Job) InQueue() queue.Job {
	return queue.Job{
		ID: j.ID, Project: j.Project, Work: j.Work, Priority: j.Priority,
		QueuedAt: j.QueuedAt, ClaimedAt: j.ClaimedAt, EarlierTries: j.EarlierTries, Preempted: j.Preempted,
		Preemptible: j.Work.Preemptible(j.Kind == protocol.JobPlan && j.Status == JobStarted),
	}
}

func scanInQueue(rows *resultRows) (queue.Job, error) {
	job, err := scanJob(rows)
	return job.InQueue(), err
}

// HasWaitingJobs reports whether anything but scheduled checks is queued in a pool.
func (tx *Tx) HasWaitingJobs(poolID string) (bool, error) {
	return first(column[bool](tx, `SELECT EXISTS (SELECT 1 FROM `+inLanes+`)`, poolID))
}

// WaitingJobs reads the first job of each of a pool's lanes. Its cost grows with the lanes, not with their length.
func (tx *Tx) WaitingJobs(poolID string) ([]queue.Job, error) {
	const firstOfLane = ` ORDER BY lane, priority, queued_at LIMIT 1`
	isHead := `id IN (SELECT head FROM heads)`
	if tx.store.postgres {
		// A join that was planned while the queue was short would read all of it.
		isHead = `id = ANY (ARRAY (SELECT head FROM heads))`
	}
	// Without a condition on the lane, SQLite would sort the whole queue to find the first.
	return collect(tx, scanInQueue, `WITH RECURSIVE heads (head) AS (
			SELECT (SELECT id FROM `+inLanes+` AND lane > ''`+firstOfLane+`)
			UNION ALL
			SELECT (SELECT id FROM `+inLanes+` AND lane > (SELECT h.lane FROM jobs h WHERE h.id = head)`+firstOfLane+`)
			FROM heads WHERE head IS NOT NULL)
		SELECT `+jobColumns+` FROM jobs WHERE `+isHead, poolID)
}

// RunningJobs reads the jobs that have a pool's slots, without the scheduled checks.
func (tx *Tx) RunningJobs(poolID string) ([]queue.Job, error) {
	return collect(tx, scanInQueue, `SELECT `+jobColumns+` FROM jobs
		WHERE status IN ('claimed', 'started') AND pool_id = $1 AND priority < 2 AND expires_at IS NOT NULL`, poolID)
}

// PoolsAtWork lists the pools in which anything but scheduled checks has started.
func (tx *Tx) PoolsAtWork() ([]string, error) {
	return column[string](tx, `SELECT DISTINCT pool_id FROM jobs WHERE status = 'started' AND priority < 2`)
}

// LockQueue makes those who share out a pool's slots take turns, or two could each leave the last one to the other.
func (tx *Tx) LockQueue(poolID string) error {
	if !tx.store.postgres {
		return nil
	}
	return tx.exec(`SELECT pg_advisory_xact_lock(hashtext($1))`, poolTopic(poolID))
}

// LockQueuedJob locks a job, or returns ErrNotFound if it is no longer queued or another is changing it.
func (tx *Tx) LockQueuedJob(id string) (*Job, error) {
	job, err := first(collect(tx, scanJob, `SELECT `+jobColumns+` FROM jobs WHERE id = $1`+tx.skipLocked(), id))
	if err == nil && job.Status != JobQueued {
		return nil, ErrNotFound
	}
	return job, err
}

// LeaseJob stores the claim of a locked job.
func (tx *Tx) LeaseJob(j *Job) error {
	return tx.exec(`UPDATE jobs SET status = $2, worker = $3, lease_hash = $4, expires_at = $5, claimed_at = $6
		WHERE id = $1`, j.ID, string(j.Status), j.Worker, j.LeaseHash, millis(j.ExpiresAt), j.ClaimedAt.UnixMilli())
}

// PreemptJob marks a job that must give its slot up, and wakes its heartbeat.
func (tx *Tx) PreemptJob(id string) error {
	subjects, err := column[string](tx, `UPDATE jobs SET preempted = TRUE WHERE id = $1 RETURNING subject_id`, id)
	tx.notify(subjects...)
	return err
}
