package results

import (
	"fmt"

	"furrow/internal/core/run"
	"furrow/internal/core/state"
	"furrow/internal/protocol"
	"furrow/internal/server/blob"
	"furrow/internal/server/lifecycle"
	"furrow/internal/server/store"
)

// FinishJob records the result of a job of the workspace.
func FinishJob(wtx *lifecycle.WorkspaceTx, job *store.Job, res run.Result) error {
	if job.Status == store.JobRevoked {
		return wtx.Tx.DeleteJob(job.ID)
	}
	if job.Kind == protocol.JobReplay {
		return finishReplay(wtx, job, res)
	}
	r := wtx.OpenRun(job.SubjectID)
	switch {
	case job.Status != store.JobClaimed:
		r.NoteLogged(res.Message)
	case res.Outcome != run.Failed:
		r.Requeue()
		return nil
	default:
		// The worker could not even prepare the job. Nothing was changed, so the run fails like any other.
		if err := r.Start(job.Worker, wtx.Now); err != nil {
			return err
		}
	}
	return finishPhase(wtx, job, r, res)
}

// finishPhase ends the plan or apply that the run is in. The steps before the end may overturn the worker's result.
func finishPhase(wtx *lifecycle.WorkspaceTx, job *store.Job, r *run.Run, res run.Result) error {
	in, err := blob.RunInputs(r.ID).Get(wtx.Tx)
	if err != nil {
		return fmt.Errorf("read the inputs of run %s: %w", r.ID, err)
	}
	if r.OfPreview() {
		return finishPreviewPlan(wtx, job, r, in, res)
	}
	if err := lifecycle.MaskInState(wtx.Tx, r.WorkspaceID, res.SecretsInState); err != nil {
		return err
	}
	phase := run.ApplyPhase
	if job.Kind == protocol.JobPlan {
		phase = run.PlanPhase
	}
	if err := wtx.NoteReads(r, phase, in, res); err != nil {
		return err
	}
	var outputs state.Outputs
	switch job.Kind {
	case protocol.JobPlan:
		wtx.Workspace.RemoteStates.Learn(r, res, wtx.Now)
		if err := rememberStateSecrets(wtx, res.RemoteStates); err != nil {
			return err
		}
		outputs, err = afterPlan(wtx, job, r, in, &res)
	case protocol.JobTest:
		err = afterTests(wtx.Tx, r, res.Suspects)
	default:
		outputs, err = afterApply(wtx, r, in, &res)
	}
	if err != nil {
		return err
	}
	wtx.Report, err = reportOf(wtx.Tx, wtx.Workspace, r, in, res)
	if err != nil {
		return err
	}
	if err := wtx.Finish(r, res, outputs); err != nil {
		return err
	}
	ws := wtx.Workspace
	excuseContention(ws, r, res, wtx.Now)
	if ws.Hold == nil || ws.Hold.RunID != r.ID {
		return nil
	}
	return note(wtx.Tx, r, run.ApplyPhase, "The workspace is held. Run `furrow recover "+ws.Name+"`.")
}

// afterTests stores what the tests left behind as the run's changes, which is where a hold looks for suspects.
func afterTests(tx *store.Tx, r *run.Run, addresses []string) error {
	var left []run.Change
	for _, address := range addresses {
		left = append(left, run.Change{Address: address, Action: run.Create})
	}
	if err := blob.Changes(r.ID).Put(tx, left); err != nil {
		return fmt.Errorf("save what the tests left behind: %w", err)
	}
	return nil
}

// note adds a line of the server's own to a run's log.
func note(tx *store.Tx, r *run.Run, phase run.Phase, text string) error {
	if err := tx.AppendNote(r.ID, phase, text); err != nil {
		return fmt.Errorf("add a note to the log of %s: %w", r.ID, err)
	}
	return nil
}
