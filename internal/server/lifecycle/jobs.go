package lifecycle

import (
	"fmt"
	"time"

	"furrow/internal/core/queue"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/store"
)

// jobs queues and drops the jobs of one workspace.
type jobs struct {
	tx  *store.Tx
	ws  *workspace.Workspace
	now time.Time
	// checkLimits are the IDs of the workspace's Profiles that cap checks.
	checkLimits []string
}

func (wtx *WorkspaceTx) jobs() jobs {
	return jobs{tx: wtx.Tx, ws: wtx.Workspace, now: wtx.Now, checkLimits: wtx.checkLimits}
}

// queueRun queues the job of the phase that the run waits for, in place of any job that the run has.
func (j jobs) queueRun(r *run.Run) error {
	phase, _ := r.Queued()
	logSize, err := j.tx.LogSize(r.ID, phase)
	if err != nil {
		return fmt.Errorf("read the size of the log: %w", err)
	}
	job := store.Job{
		Kind:        protocol.JobKind(phase),
		SubjectID:   r.ID,
		WorkspaceID: j.ws.ID,
		Pool:        r.Pool,
		Priority:    queue.Background,
		Project:     j.ws.ProjectID,
		Work:        workOf(r, phase),
		LogBase:     logSize,
	}
	since := r.CreatedAt()
	if r.Mode == run.Speculative && r.Reached(run.Planning) {
		// The plan has had a turn, and may well hang again, so its project's other plans go first.
		job.EarlierTries = r.Times(run.Planning)
		since = j.now
	}
	var limits []string
	switch {
	case r.Operation == run.OpMigrate:
		job.Kind = protocol.JobMigrate
		job.Priority = queue.ForPerson
	case r.Operation == run.OpTest:
		job.Kind = protocol.JobTest
		job.Priority = queue.ForPerson
	case !r.Managed() && !r.OfPreview():
		job.Priority = queue.ForPerson
	case r.Operation == run.OpCheck:
		job.Priority, limits = j.checkPriority()
	}
	if err := j.tx.QueueJob(job, since, limits); err != nil {
		return fmt.Errorf("queue the job: %w", err)
	}
	return nil
}

// workOf classifies the job of a run's phase.
func workOf(r *run.Run, phase run.Phase) queue.Work {
	switch {
	case r.OfPreview():
		return queue.Preview
	case r.Mode == run.Speculative:
		return queue.Speculative
	case phase == run.PlanPhase, r.Operation == run.OpTest:
		return queue.Plan
	}
	return queue.Apply
}

// queueReplay queues the job of the replay that the workspace's current check has begun.
func (j jobs) queueReplay() error {
	priority, limits := j.checkPriority()
	trace := j.ws.Checks.ReplayedTrace()
	job := store.Job{
		Kind:        protocol.JobReplay,
		SubjectID:   j.ws.Checks.Current.ReplayID(),
		WorkspaceID: j.ws.ID,
		Pool:        j.ws.PoolID,
		Priority:    priority,
		Project:     j.ws.ProjectID,
		Work:        queue.Speculative,
		Affinity:    trace.Worker,
		TraceID:     trace.RunID,
	}
	if err := j.tx.AddJob(job, j.now, limits); err != nil {
		return fmt.Errorf("queue the replay: %w", err)
	}
	return nil
}

// checkPriority returns the priority of the current check, and the Profiles whose caps the check counts against.
func (j jobs) checkPriority() (queue.Priority, []string) {
	if j.ws.Checks.Current.Urgent() {
		return queue.ForPerson, nil
	}
	return queue.ScheduledCheck, j.checkLimits
}

// drop deletes the job of a run or a replay, if there is one.
func (j jobs) drop(subjectID string) error {
	if len(j.checkLimits) > 0 {
		// Another check may have been waiting for room under the same cap.
		j.tx.WakeWorker(j.ws.PoolID)
	}
	if err := j.tx.DropJob(subjectID); err != nil {
		return fmt.Errorf("drop the job of %s: %w", subjectID, err)
	}
	return nil
}

// ReleaseHold lifts a hold. It revokes the interrupted run's lease, so a late state cannot become current.
func ReleaseHold(wtx *WorkspaceTx, by string) error {
	if wtx.Workspace.Hold != nil {
		if err := wtx.Tx.RevokeJob(wtx.Workspace.Hold.RunID); err != nil {
			return fmt.Errorf("revoke the run's lease: %w", err)
		}
	}
	return wtx.Release(by)
}
