package control

import (
	"slices"

	"furrow/internal/core/queue"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/store"
)

// replayInputsOf is the little of a traced plan's inputs that a replay needs.
func replayInputsOf(runID string) store.Value[run.Inputs] {
	return store.Value[run.Inputs]{Owner: runID, Name: "replay-inputs"}
}

// afterCheck makes sure that a plan which says it left a trace did.
func (u *unit) afterCheck(r *run.Run, in run.Inputs, res *run.Result) error {
	traced, err := u.tx.HasBlob(artifactBlob(r.ID, protocol.Trace))
	if err != nil || res.Miss != nil {
		return err
	}
	if !traced {
		res.Miss = &run.Miss{Reason: run.GatewayOff, Detail: "the worker left no trace"}
		return nil
	}
	limit := min(in.Timeout, u.Sync.TimeLimit())
	return replayInputsOf(r.ID).Put(u.tx, run.Inputs{Env: in.Env, Context: in.Context, Backend: in.Backend, Secrets: slices.Concat(in.Secrets, in.FormerSecrets), Timeout: limit})
}

// checkPriority returns the awaited check's place in the queue, and the profiles whose caps it counts against.
func (u *unit) checkPriority() (queue.Priority, []string) {
	if u.ws.Checks.Current.Urgent() {
		return queue.ForPerson, nil
	}
	return queue.ScheduledCheck, u.checkLimits
}

// saveReplay keeps the replay's job and the stored traces in step with the workspace.
func (u *unit) saveReplay() error {
	replayID := u.ws.Checks.Current.ReplayID()
	for _, runID := range u.traces {
		if err := u.dropTrace(runID); err != nil {
			return err
		}
	}
	if replayID == u.replayID {
		return nil
	}
	if u.replayID != "" {
		if err := u.dropJob(u.replayID); err != nil {
			return err
		}
	}
	if replayID == "" {
		return nil
	}
	priority, limits := u.checkPriority()
	trace := u.ws.Checks.ReplayedTrace()
	job := store.Job{
		Kind: protocol.JobReplay, SubjectID: replayID, WorkspaceID: u.ws.ID, Pool: u.ws.PoolID, Priority: priority,
		Project: u.ws.ProjectID, Work: queue.Speculative,
		Affinity: trace.Worker, TraceID: trace.RunID,
	}
	return u.tx.AddJob(job, u.Now, limits)
}

// dropTrace deletes a check's trace, unless the workspace still needs it.
func (u *unit) dropTrace(runID string) error {
	if slices.Contains(u.ws.Checks.Traces(), runID) {
		return nil
	}
	if err := u.tx.DeleteBlob(artifactBlob(runID, protocol.Trace)); err != nil {
		return err
	}
	return u.tx.DeleteBlob(store.Blob(replayInputsOf(runID)))
}

func describeReplay(tx *store.Tx, job *store.Job) (*protocol.ReplayJob, error) {
	trace, inputs := traceBlob(job), replayInputsOf(job.TraceID)
	tx.ExpectReplay(store.Blob(inputs), trace)
	described := &protocol.ReplayJob{WorkspaceID: job.WorkspaceID}
	var err error
	described.OrgID, described.WorkspaceName, err = tx.WorkspaceName(job.WorkspaceID)
	if err != nil {
		return nil, err
	}
	described.Inputs, err = optional(inputs.Get(tx))
	if err != nil {
		return nil, err
	}
	described.Trace, err = optional(tx.SmallBlob(trace))
	return described, err
}

func traceBlob(job *store.Job) store.Blob { return artifactBlob(job.TraceID, protocol.Trace) }

func (u *unit) finishReplay(job *store.Job, res run.Result) (err error) {
	if res.Outcome == run.Abandoned && res.Miss == nil {
		_, limits := u.checkPriority()
		return u.tx.QueueJob(*job, u.Now, limits)
	}
	var changes []run.Change
	if trace := u.ws.Checks.ReplayedTrace(); trace.Verdict != "" {
		if changes, err = changesOf(trace.RunID).Get(u.tx); err != nil {
			return err
		}
	}
	if err := u.Replayed(res, changes, job.Worker, job.ClaimedAt); err != nil {
		return err
	}
	if job.Priority == queue.ScheduledCheck && len(u.Checked) > 0 && u.Checked[0].Verdict == workspace.Clean && len(u.Events) == 0 {
		// Nobody waits for this verdict. Were it lost, the lease would lapse, and a plan would decide.
		return u.tx.Expendable()
	}
	return nil
}
