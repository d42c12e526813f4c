package lifecycle

import (
	"furrow/internal/core/queue"
	"furrow/internal/core/run"
	"furrow/internal/protocol"
	"furrow/internal/server/store"
)

// workOf classifies the job of a run's phase.
func workOf(r *run.Run, phase run.Phase) queue.Work {
	switch {
	case r.Mode == run.Speculative:
		return queue.Speculative
	case phase == run.PlanPhase, r.Operation == run.OpTest:
		return queue.Plan
	}
	return queue.Apply
}

func (wtx *WorkspaceTx) dropJob(subjectID string) error {
	if len(wtx.checkLimits) > 0 {
		// Another check may have been waiting for its place.
		wtx.Tx.WakeWorker(wtx.Workspace.PoolID)
	}
	return wtx.Tx.DropJob(subjectID)
}

func (wtx *WorkspaceTx) QueueJob(r *run.Run) error {
	phase, _ := r.Queued()
	job := store.Job{
		Kind:        protocol.JobKind(phase),
		SubjectID:   r.ID,
		WorkspaceID: wtx.Workspace.ID,
		Pool:        r.Pool,
		Priority:    queue.Background,
		Project:     wtx.Workspace.ProjectID,
		Work:        workOf(r, phase),
	}
	since := r.CreatedAt()
	if r.Mode == run.Speculative && r.Reached(run.Planning) {
		// It has had a turn, and may well hang again, so its project's other plans go first.
		job.EarlierTries = r.Times(run.Planning)
		since = wtx.Now
	}
	var limits []string
	switch {
	case r.Operation == run.OpMigrate:
		job.Kind = protocol.JobMigrate
		job.Priority = queue.ForPerson
	case r.Operation == run.OpTest:
		job.Kind = protocol.JobTest
		job.Priority = queue.ForPerson
	case !r.Managed():
		job.Priority = queue.ForPerson
	case r.Operation == run.OpCheck:
		job.Priority, limits = wtx.CheckPriority()
	}
	var err error
	job.LogBase, err = wtx.Tx.LogSize(r.ID, phase)
	if err != nil {
		return err
	}
	return wtx.Tx.QueueJob(job, since, limits)
}
