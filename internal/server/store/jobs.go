package store

import (
	"database/sql"
	"errors"
	"time"

	"furrow/internal/core/ident"
	"furrow/internal/core/queue"
	"furrow/internal/protocol"
)

// JobStatus is where a job stands with its worker.
type JobStatus string

// The statuses. A job that has ended has no row.
const (
	JobQueued JobStatus = "queued"
	// JobClaimed has a worker, which has promised to change nothing until the job is JobStarted.
	JobClaimed JobStatus = "claimed"
	JobStarted JobStatus = "started"
	// JobLapsed is an apply whose worker has gone quiet. It may still deliver.
	JobLapsed JobStatus = "lapsed"
	// JobRevoked is a lapsed apply whose hold was released. Its state is kept, but not made current.
	JobRevoked JobStatus = "revoked"
)

// Job is work for a worker.
type Job struct {
	ID   string
	Kind protocol.JobKind
	// SubjectID is the run, replay or source that the job is for. Each has at most one job.
	SubjectID   string
	WorkspaceID string
	// Pool is the ID of the only pool whose workers may claim the job.
	Pool     string
	Priority queue.Priority
	Status   JobStatus
	// Project and Work say whose share of the slots it counts against, and as what.
	Project string
	Work    queue.Work
	// EarlierTries counts how often its phase has begun before. Preempted says that it must give its slot up.
	EarlierTries int
	Preempted    bool
	// LogBase is where this job's part of the log begins; an earlier try may have left some.
	LogBase int64
	// Affinity is the worker that has a scheduled check's providers warm.
	Affinity string
	// TraceID is the run whose trace a replay uses.
	TraceID   string
	LeaseHash string
	Worker    string
	QueuedAt  time.Time
	ClaimedAt time.Time
	ExpiresAt time.Time
}

// ForRun reports whether the job's subject is a run.
func (j *Job) ForRun() bool { return j.Kind != protocol.JobFetch && j.Kind != protocol.JobReplay }

const jobColumns = `id, kind, subject_id, workspace_id, priority, status, log_base, lease_hash, worker,
	claimed_at, expires_at, pool_id, trace_id, queued_at, lane, earlier_tries, preempted`

func scanJob(rows *resultRows) (*Job, error) { return scanJobAnd(rows) }

func scanJobAnd(rows *resultRows, more ...any) (*Job, error) {
	var j Job
	var queued, claimed, expires sql.NullInt64
	var lane string
	columns := []any{
		&j.ID, &j.Kind, &j.SubjectID, &j.WorkspaceID, &j.Priority, &j.Status, &j.LogBase, &j.LeaseHash, &j.Worker,
		&claimed, &expires, &j.Pool, &j.TraceID, &queued, &lane, &j.EarlierTries, &j.Preempted,
	}
	err := rows.Scan(append(columns, more...)...)
	j.QueuedAt = fromMillis(queued)
	j.ClaimedAt = fromMillis(claimed)
	j.ExpiresAt = fromMillis(expires)
	j.Work, j.Project = splitLane(lane)
	return &j, err
}

// Job finds a job.
func (tx *Tx) Job(id string) (*Job, error) {
	return first(collect(tx, scanJob, `SELECT `+jobColumns+` FROM jobs WHERE id = $1`, id))
}

// LockJob is Job, and keeps others from changing it. A transaction that also locks the job's
// workspace must do that first.
func (tx *Tx) LockJob(id string) (*Job, error) {
	return first(collect(tx, scanJob, `SELECT `+jobColumns+` FROM jobs WHERE id = $1`+tx.forUpdate(), id))
}

// QueueJob adds a job in place of its subject's last, whose lease is thereby void. Jobs of one
// priority go in the order of since. A scheduled check counts against the limits of the profiles.
func (tx *Tx) QueueJob(j Job, since time.Time, profileIDs []string) error {
	if err := tx.DropJob(j.SubjectID); err != nil {
		return err
	}
	return tx.AddJob(j, since, profileIDs)
}

// AddJob is QueueJob for a subject that has never had a job.
func (tx *Tx) AddJob(j Job, since time.Time, profileIDs []string) error {
	if j.Priority == queue.ScheduledCheck && j.Affinity != "" {
		tx.notify(workerTopic(j.Pool, j.Affinity))
	} else {
		tx.WakeWorker(j.Pool)
	}
	id := ident.New("job")
	for _, profileID := range profileIDs {
		const query = `INSERT INTO job_gates (job_id, profile_id) VALUES ($1, $2) ON CONFLICT DO NOTHING`
		if err := tx.exec(query, id, profileID); err != nil {
			return err
		}
	}
	return tx.exec(`INSERT INTO jobs (id, kind, subject_id, workspace_id, priority, queued_at, status,
		log_base, steered_to, pool_id, trace_id, lane, earlier_tries)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13)`,
		id, string(j.Kind), j.SubjectID, j.WorkspaceID, int(j.Priority), since.UnixMilli(), string(JobQueued),
		j.LogBase, j.Affinity, j.Pool, j.TraceID, lane(j.Work, j.Project), j.EarlierTries)
}

// WakeWorker has one of a pool's waiting workers look for a job.
func (tx *Tx) WakeWorker(poolID string) { tx.notify(poolTopic(poolID)) }

// DropJob deletes a subject's job, unless it is revoked and so may yet bring state.
func (tx *Tx) DropJob(subjectID string) error {
	return tx.exec(`DELETE FROM jobs WHERE subject_id = $1 AND status <> $2`, subjectID, string(JobRevoked))
}

// DeleteJob deletes a job.
func (tx *Tx) DeleteJob(id string) error { return tx.exec(`DELETE FROM jobs WHERE id = $1`, id) }

// RevokeJob revokes a run's job, if it has one.
func (tx *Tx) RevokeJob(runID string) error {
	return tx.exec(`UPDATE jobs SET status = $2, expires_at = NULL WHERE subject_id = $1`, runID, string(JobRevoked))
}

// RaisePriority gives a run's job a person's priority.
func (tx *Tx) RaisePriority(runID string) error {
	pools, err := column[string](tx, `UPDATE jobs SET priority = $2 WHERE subject_id = $1 RETURNING pool_id`,
		runID, int(queue.ForPerson))
	for _, poolID := range pools {
		tx.WakeWorker(poolID)
	}
	return err
}

// UpdateJob stores a job's status and expiry.
func (tx *Tx) UpdateJob(j *Job) error {
	return tx.exec(`UPDATE jobs SET status = $2, expires_at = $3 WHERE id = $1`,
		j.ID, string(j.Status), millis(j.ExpiresAt))
}

// ExpiredJobs reads the jobs whose lease has run out.
func (tx *Tx) ExpiredJobs(now time.Time) ([]*Job, error) {
	return collect(tx, scanJob, `SELECT `+jobColumns+` FROM jobs WHERE expires_at <= $1`, now.UnixMilli())
}

// PostponeExpiry moves the end of a lease that has run out.
func (tx *Tx) PostponeExpiry(id string, until time.Time) error {
	return tx.exec(`UPDATE jobs SET expires_at = $2 WHERE id = $1 AND expires_at < $2`, id, millis(until))
}

// CountJobs counts the jobs in each status.
func (tx *Tx) CountJobs() (map[string]int, error) {
	return tx.counts(`SELECT status, COUNT(*) FROM jobs GROUP BY status`)
}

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
