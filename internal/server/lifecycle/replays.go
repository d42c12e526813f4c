package lifecycle

import (
	"fmt"
	"slices"

	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/blob"
	"furrow/internal/server/store"
)

// saveReplay drops the job of a replay that has ended, queues the job of a replay that has begun,
// and deletes the traces that no check will use again.
func (wtx *WorkspaceTx) saveReplay() error {
	for _, runID := range wtx.storedTraces {
		if err := deleteBlobs(wtx.Tx, unneededTrace(wtx.Workspace, runID)); err != nil {
			return err
		}
	}
	unsaved := wtx.Workspace.Checks.Current.TakeUnsaved()
	if unsaved.Drop != "" {
		if err := wtx.jobs().drop(unsaved.Drop); err != nil {
			return err
		}
	}
	if unsaved.Queue {
		return wtx.jobs().queueReplay()
	}
	return nil
}

// RequeueReplay puts back the job of a replay that its worker gave up before it had a result.
func (wtx *WorkspaceTx) RequeueReplay(job *store.Job) error {
	_, limits := wtx.jobs().checkPriority()
	if err := wtx.Tx.QueueJob(*job, wtx.Now, limits); err != nil {
		return fmt.Errorf("queue the replay again: %w", err)
	}
	return nil
}

// unneededTrace returns the blobs of a check's trace, or nothing if the workspace still needs that trace.
func unneededTrace(ws *workspace.Workspace, runID string) []store.Blob {
	if slices.Contains(ws.Checks.Traces(), runID) {
		return nil
	}
	return []store.Blob{blob.Artifact(runID, protocol.Trace), store.Blob(blob.ReplayInputs(runID))}
}
