package store

import (
	"furrow/internal/core/access"
	"furrow/internal/core/queue"
)

// runJobs are the jobs of an organization's runs. Checks are left out: they yield to every run.
const runJobs = ` FROM jobs JOIN runs ON runs.id = jobs.subject_id JOIN workspaces ON workspaces.id = jobs.workspace_id
	WHERE workspaces.org_id = $1 AND NOT runs.is_check`

// Capacity counts an organization's runs.
func (tx *Tx) Capacity(orgID string) (c queue.Capacity, err error) {
	c.Queued, err = first(column[int](tx, `SELECT COUNT(*)`+runJobs+` AND jobs.status = 'queued'`, orgID))
	if err != nil {
		return c, err
	}
	c.Running, err = first(column[int](tx, `SELECT COUNT(*)`+runJobs+` AND jobs.status IN ('claimed', 'started')`, orgID))
	return c, err
}

// QueuedRun is a run that waits for a worker. The first in its organization has Place 1.
type QueuedRun struct {
	RunID string
	Place int
}

// RunQueue reads a part of the runs that wait for a worker and that the filter admits, by priority
// and age, and counts them all. The places allow for the runs that are hidden.
func (tx *Tx) RunQueue(visible access.Filter, offset, limit int) (found []QueuedRun, total int, err error) {
	const from = ` FROM (SELECT jobs.subject_id, jobs.workspace_id, ROW_NUMBER() OVER (ORDER BY jobs.priority, ` +
		`jobs.queued_at, jobs.id) AS place` +
		runJobs + ` AND jobs.status = 'queued') q JOIN workspaces ON workspaces.id = q.workspace_id WHERE `
	where := inOrganization(visible)
	total, err = first(column[int](tx, `SELECT COUNT(*)`+from+where.String(), where.args...))
	if err != nil {
		return nil, 0, err
	}
	query := `SELECT q.subject_id, q.place` + from + where.String() + ` ORDER BY q.place` + where.window(offset, limit)
	found, err = collect(tx, func(rows *resultRows) (q QueuedRun, err error) {
		err = rows.Scan(&q.RunID, &q.Place)
		return q, err
	}, query, where.args...)
	return found, total, err
}

// QueuedJobOf finds a run's job, if no worker has taken it.
func (tx *Tx) QueuedJobOf(runID string) (*Job, error) {
	job, err := first(collect(tx, scanJob, `SELECT `+jobColumns+` FROM jobs WHERE subject_id = $1`, runID))
	if err == nil && job.Status != JobQueued {
		return nil, ErrNotFound
	}
	return job, err
}
