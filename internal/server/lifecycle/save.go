package lifecycle

import (
	"fmt"

	"furrow/internal/core/reconcile"
	"furrow/internal/core/run"
	"furrow/internal/protocol"
	"furrow/internal/server/blob"
	"furrow/internal/server/store"
)

// save carries out everything that the transitions of the workspace and its runs have recorded.
func (wtx *WorkspaceTx) save() error {
	ended, err := wtx.saveRuns()
	if err != nil {
		return err
	}
	if err := wtx.saveReplay(); err != nil {
		return err
	}
	if wtx.Env.AfterRunsSaved != nil {
		wtx.Env.AfterRunsSaved(wtx.Tx, wtx.Workspace, wtx.loadedRuns)
	}
	if err := wtx.saveWorkspace(); err != nil {
		return err
	}
	if err := queueEvents(wtx.Tx, wtx.Workspace, wtx.Events, wtx.Now); err != nil {
		return err
	}
	if err := wtx.fireTriggers(ended); err != nil {
		return err
	}
	countChecks(wtx.Env, wtx.Tx, wtx.Checked, wtx.BlindSpots)
	return nil
}

// saveRuns carries out what each run has recorded, and returns the runs that have ended in this transaction.
func (wtx *WorkspaceTx) saveRuns() ([]*run.Run, error) {
	var ended []*run.Run
	for _, r := range wtx.loadedRuns {
		unsaved := r.TakeUnsaved()
		if err := wtx.saveRun(r, unsaved); err != nil {
			return nil, fmt.Errorf("save run %s: %w", r.ID, err)
		}
		if unsaved.Ended {
			ended = append(ended, r)
		}
	}
	return ended, nil
}

func (wtx *WorkspaceTx) saveRun(r *run.Run, unsaved run.Unsaved) error {
	if err := saveRecord(wtx.Tx, r, unsaved); err != nil {
		return err
	}
	if unsaved.Save && r.Managed() && r.Mode != run.Speculative {
		if err := wtx.Tx.WakeMerged(wtx.Workspace.OrgID); err != nil {
			return fmt.Errorf("wake the merged pull requests: %w", err)
		}
	}
	var err error
	switch unsaved.Job {
	case run.QueueJob:
		err = wtx.jobs().queueRun(r)
	case run.DropJob:
		err = wtx.jobs().drop(r.ID)
	case run.KeepJob:
	}
	if err != nil || !unsaved.Ended {
		return err
	}
	countEnd(wtx.Env, wtx.Tx, wtx.Workspace, r, wtx.Now)
	if r.Message != "" && r.Message != unsaved.Logged {
		if err := wtx.Tx.AppendNote(r.ID, unsaved.OpenLog, r.Message); err != nil {
			return fmt.Errorf("log why it ended: %w", err)
		}
	}
	return wtx.cleanUpAfter(r)
}

// SaveEndedRun stores a change to a run that had ended before, such as the result of a post-apply task.
// The caller must have locked the workspace, which may have been removed.
func SaveEndedRun(tx *store.Tx, r *run.Run) error {
	if err := saveRecord(tx, r, r.TakeUnsaved()); err != nil {
		return fmt.Errorf("save run %s: %w", r.ID, err)
	}
	return nil
}

// saveRecord stores a changed run, with the timer of its tasks and the log's notes on its stages.
func saveRecord(tx *store.Tx, r *run.Run, unsaved run.Unsaved) error {
	if !unsaved.Save {
		return nil
	}
	if err := tx.SaveRun(r); err != nil {
		return err
	}
	if r.OfPreview() {
		if err := tx.WakePreview(r.PreviewID, r.Timeline[len(r.Timeline)-1].At); err != nil {
			return fmt.Errorf("wake its preview: %w", err)
		}
	}
	if unsaved.SetTaskTimer {
		if err := tx.SetTaskTimer(r.ID, r.TasksDue()); err != nil {
			return fmt.Errorf("set the timer of its tasks: %w", err)
		}
	}
	return logStages(tx, r, unsaved)
}

// cleanUpAfter deletes what a run needed only until it ended.
func (wtx *WorkspaceTx) cleanUpAfter(r *run.Run) error {
	var unneeded []store.Blob
	if r.Encrypted || wtx.Workspace.State.HostedEncrypted() {
		// The plan's JSON has the whole state in clear, and policies have no more need of it.
		unneeded = append(unneeded, blob.Artifact(r.ID, protocol.PlanJSON))
	}
	if r.Operation != run.OpCheck {
		unneeded = append(unneeded, blob.Artifact(r.ID, protocol.PlanArchive), store.Blob(blob.Evidence(r.ID)))
		return deleteBlobs(wtx.Tx, unneeded)
	}
	unneeded = append(unneeded, store.Blob(blob.RunInputs(r.ID)))
	unneeded = append(unneeded, unneededTrace(wtx.Workspace, r.ID)...)
	if err := deleteBlobs(wtx.Tx, unneeded); err != nil {
		return err
	}
	if err := wtx.Tx.TrimChecks(wtx.Workspace.ID, reconcile.HistoryLength); err != nil {
		return fmt.Errorf("delete the oldest checks: %w", err)
	}
	return nil
}

func deleteBlobs(tx *store.Tx, blobs []store.Blob) error {
	for _, b := range blobs {
		if err := tx.DeleteBlob(b); err != nil {
			return fmt.Errorf("delete the %s of %s: %w", b.Name, b.Owner, err)
		}
	}
	return nil
}

// saveWorkspace stores the workspace and its links, and wakes the workspaces that its change concerns.
func (wtx *WorkspaceTx) saveWorkspace() error {
	ws, tx := wtx.Workspace, wtx.Tx
	links := linksOf(ws, wtx.Upstreams, wtx.inputLinks, wtx.Now)
	storedDigest := ws.LinkDigest
	ws.LinkDigest = store.DigestLinks(links)
	if err := tx.SaveWorkspace(ws); err != nil {
		return fmt.Errorf("save workspace %s: %w", ws.Name, err)
	}
	if ws.Removed {
		if err := wtx.cleanUpRemoved(); err != nil {
			return err
		}
	}
	var dropped []store.Link
	if ws.LinkDigest != storedDigest {
		var err error
		dropped, err = tx.SetLinks(ws, links)
		if err != nil {
			return fmt.Errorf("save the links of %s: %w", ws.Name, err)
		}
	}
	if err := releaseSources(tx, ws.OrgID, dropped, wtx.Now); err != nil {
		return err
	}
	if err := wtx.wakeStateReaders(); err != nil {
		return err
	}
	return wtx.wakeNeighbours(dropped)
}

// cleanUpRemoved frees the state location of a removed workspace, and the documents that were kept for it.
func (wtx *WorkspaceTx) cleanUpRemoved() error {
	if err := wtx.Tx.RecordOrphan(wtx.Workspace); err != nil {
		return fmt.Errorf("record what the workspace leaves behind: %w", err)
	}
	if err := wtx.Tx.ClaimLocation(wtx.Workspace.ID, ""); err != nil {
		return fmt.Errorf("free the state's location: %w", err)
	}
	if err := deleteBlobs(wtx.Tx, []store.Blob{blob.WrittenFiles(wtx.Workspace.ID)}); err != nil {
		return err
	}
	return wtx.Env.WorkspaceRemoved(wtx.Tx, wtx.Workspace)
}

// wakeNeighbours tells the dependents of the change, and the upstreams whose delete may wait for this workspace.
func (wtx *WorkspaceTx) wakeNeighbours(dropped []store.Link) error {
	ws, tx := wtx.Workspace, wtx.Tx
	propagation := reconcile.PropagationOf(wtx.asNeighbour, reconcile.AsNeighbour(ws), ws.TakeOutputsChanged())
	switch {
	case propagation.Invalidate:
		if err := invalidateDependents(tx, ws, wtx.Now); err != nil {
			return err
		}
	case propagation.Wake:
		if err := tx.WakeDependents(ws.OrgID, linkTo(ws), wtx.Now); err != nil {
			return fmt.Errorf("wake the dependents of %s: %w", ws.Name, err)
		}
	}
	var upstreams []string
	for _, link := range dropped {
		if link.Kind == store.ToWorkspace {
			upstreams = append(upstreams, link.Name)
		}
	}
	if propagation.Wake {
		upstreams = append(upstreams, ws.Upstreams()...)
	}
	if err := tx.WakeDeleting(ws.OrgID, upstreams, wtx.Now); err != nil {
		return fmt.Errorf("wake the upstreams of %s: %w", ws.Name, err)
	}
	return nil
}
