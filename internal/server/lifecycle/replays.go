package lifecycle

import (
	"slices"

	"furrow/internal/core/queue"
	"furrow/internal/protocol"
	"furrow/internal/server/blob"
	"furrow/internal/server/store"
)

// CheckPriority returns the awaited check's place in the queue, and the profiles whose caps it counts against.
func (wtx *WorkspaceTx) CheckPriority() (queue.Priority, []string) {
	if wtx.Workspace.Checks.Current.Urgent() {
		return queue.ForPerson, nil
	}
	return queue.ScheduledCheck, wtx.checkLimits
}

// saveReplay keeps the replay's job and the stored traces in step with the workspace.
func (wtx *WorkspaceTx) saveReplay() error {
	replayID := wtx.Workspace.Checks.Current.ReplayID()
	for _, runID := range wtx.traces {
		if err := wtx.dropTrace(runID); err != nil {
			return err
		}
	}
	if replayID == wtx.replayID {
		return nil
	}
	if wtx.replayID != "" {
		if err := wtx.dropJob(wtx.replayID); err != nil {
			return err
		}
	}
	if replayID == "" {
		return nil
	}
	priority, limits := wtx.CheckPriority()
	trace := wtx.Workspace.Checks.ReplayedTrace()
	job := store.Job{
		Kind:        protocol.JobReplay,
		SubjectID:   replayID,
		WorkspaceID: wtx.Workspace.ID,
		Pool:        wtx.Workspace.PoolID,
		Priority:    priority,
		Project:     wtx.Workspace.ProjectID,
		Work:        queue.Speculative,
		Affinity:    trace.Worker,
		TraceID:     trace.RunID,
	}
	return wtx.Tx.AddJob(job, wtx.Now, limits)
}

// dropTrace deletes a check's trace, unless the workspace still needs it.
func (wtx *WorkspaceTx) dropTrace(runID string) error {
	if slices.Contains(wtx.Workspace.Checks.Traces(), runID) {
		return nil
	}
	if err := wtx.Tx.DeleteBlob(blob.Artifact(runID, protocol.Trace)); err != nil {
		return err
	}
	return wtx.Tx.DeleteBlob(store.Blob(blob.ReplayInputs(runID)))
}
