package results

import (
	"slices"

	"furrow/internal/core/queue"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/blob"
	"furrow/internal/server/lifecycle"
	"furrow/internal/server/store"
)

// afterCheck makes sure that a plan which says it left a trace did.
func afterCheck(wtx *lifecycle.WorkspaceTx, r *run.Run, in run.Inputs, res *run.Result) error {
	traced, err := wtx.Tx.HasBlob(blob.Artifact(r.ID, protocol.Trace))
	if err != nil || res.Miss != nil {
		return err
	}
	if !traced {
		res.Miss = &run.Miss{Reason: run.GatewayOff, Detail: "the worker left no trace"}
		return nil
	}
	limit := min(in.Timeout, wtx.Sync.TimeLimit())
	return blob.ReplayInputs(r.ID).Put(wtx.Tx, run.Inputs{
		Env:     in.Env,
		Context: in.Context,
		Backend: in.Backend,
		Secrets: slices.Concat(in.Secrets, in.FormerSecrets),
		Timeout: limit,
	})
}

func finishReplay(wtx *lifecycle.WorkspaceTx, job *store.Job, res run.Result) (err error) {
	if res.Outcome == run.Abandoned && res.Miss == nil {
		_, limits := wtx.CheckPriority()
		return wtx.Tx.QueueJob(*job, wtx.Now, limits)
	}
	var changes []run.Change
	if trace := wtx.Workspace.Checks.ReplayedTrace(); trace.ChangesHash != "" {
		changes, err = blob.Changes(trace.RunID).Get(wtx.Tx)
		if err != nil {
			return err
		}
	}
	if err := wtx.Replayed(res, changes, job.Worker, job.ClaimedAt); err != nil {
		return err
	}
	if job.Priority == queue.ScheduledCheck && len(wtx.Checked) > 0 && wtx.Checked[0].Verdict == workspace.Clean &&
		len(wtx.Events) == 0 {
		// Nobody waits for this verdict. Were it lost, the lease would lapse, and a plan would decide.
		return wtx.Tx.AsyncCommit()
	}
	return nil
}
