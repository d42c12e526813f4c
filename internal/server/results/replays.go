package results

import (
	"fmt"

	"furrow/internal/core/queue"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/blob"
	"furrow/internal/server/lifecycle"
	"furrow/internal/server/store"
)

// keepTrace stores what a replay of the check's trace will need. If the worker sent no trace, the result says so.
func keepTrace(wtx *lifecycle.WorkspaceTx, r *run.Run, in run.Inputs, res *run.Result) error {
	traced, err := wtx.Tx.HasBlob(blob.Artifact(r.ID, protocol.Trace))
	if err != nil {
		return fmt.Errorf("look for the trace: %w", err)
	}
	if res.Miss != nil {
		return nil
	}
	if !traced {
		res.Miss = &run.Miss{Reason: run.GatewayOff, Detail: "the worker left no trace"}
		return nil
	}
	err = blob.ReplayInputs(r.ID).Put(wtx.Tx, in.ForReplay(wtx.Sync.TimeLimit()))
	if err != nil {
		return fmt.Errorf("save the inputs of replays: %w", err)
	}
	return nil
}

func finishReplay(wtx *lifecycle.WorkspaceTx, job *store.Job, res run.Result) (err error) {
	if res.Outcome == run.Abandoned && res.Miss == nil {
		return wtx.RequeueReplay(job)
	}
	var changes []run.Change
	if trace := wtx.Workspace.Checks.ReplayedTrace(); trace.ChangesHash != "" {
		changes, err = blob.Changes(trace.RunID).Get(wtx.Tx)
		if err != nil {
			return fmt.Errorf("read the changes of run %s: %w", trace.RunID, err)
		}
	}
	if err := wtx.Replayed(res, changes, job.Worker, job.ClaimedAt); err != nil {
		return err
	}
	clean := len(wtx.Checked) > 0 && wtx.Checked[0].Verdict == workspace.Clean
	if job.Priority == queue.ScheduledCheck && clean && len(wtx.Events) == 0 {
		// Nobody waits for this verdict. Were it lost, the lease would lapse, and a plan would decide.
		return wtx.Tx.AsyncCommit()
	}
	return nil
}
