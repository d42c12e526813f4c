package results

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"furrow/internal/core/fault"
	"furrow/internal/core/mask"
	"furrow/internal/core/run"
	"furrow/internal/core/state"
	"furrow/internal/protocol"
	"furrow/internal/server/blob"
	"furrow/internal/server/inputs"
	"furrow/internal/server/lifecycle"
	"furrow/internal/server/runs"
	"furrow/internal/server/states"
	"furrow/internal/server/store"
)

func NotPartOf(job *store.Job, what string) error {
	return fault.New(fault.Invalid, "a %s job that is %s cannot send %s", job.Kind, job.Status, what)
}

// TakeState stores a state that a worker sent. Whatever keeps it from becoming current, it is kept.
func TakeState(wtx *lifecycle.WorkspaceTx, job *store.Job, name protocol.Artifact, file lifecycle.StateFile) error {
	if job.Kind == protocol.JobPlan || job.Status == store.JobClaimed {
		return NotPartOf(job, "state")
	}
	v := wtx.NewVersion(job.SubjectID, job.Worker)
	v.Describe(file.Raw, file.Summary)
	newest, err := wtx.Tx.StateVersions(wtx.Workspace.ID, store.Window{Limit: 1})
	if err != nil || len(newest) > 0 && newest[0].MD5 == v.MD5 && newest[0].RunID == v.RunID {
		return err
	}
	current, err := inputs.CurrentVersion(wtx.Tx, wtx.Workspace)
	switch {
	case err != nil || current != nil && current.MD5 == v.MD5:
		return err
	case name == protocol.ErroredState:
		v.PutAside("the engine could not write this to " + wtx.Workspace.State.Pinned.String())
	case job.Status == store.JobRevoked:
		v.PutAside("it came after its run's hold was released")
	case current != nil && v.Lineage != current.Lineage:
		return v.Follows(current)
	case current != nil && v.Serial < current.Serial:
		v.PutAside("it came after a later one")
	default:
		return wtx.MakeCurrent(v, file)
	}
	return wtx.KeepState(v, file)
}

const preemptedNote = "This plan was stopped to free a slot for another project or for an apply. " +
	"It begins again in its turn, and may then keep its slot for twice as long."

// maxPlanTries keeps a plan that brings its workers down from doing so for ever.
const maxPlanTries = 5

func FinishJob(wtx *lifecycle.WorkspaceTx, job *store.Job, res run.Result) error {
	if job.Status == store.JobRevoked {
		return wtx.Tx.DeleteJob(job.ID)
	}
	if job.Kind == protocol.JobReplay {
		return finishReplay(wtx, job, res)
	}
	r := wtx.OpenRun(job.SubjectID)
	if job.Status != store.JobClaimed {
		wtx.Logged = res.Message
	} else {
		if res.Outcome != run.Failed {
			return wtx.QueueJob(r)
		}
		// The worker could not even prepare the job. Nothing was changed, so it fails like any other.
		if err := r.Start(job.Worker, wtx.Now); err != nil {
			return err
		}
	}
	in, err := blob.RunInputs(r.ID).Get(wtx.Tx)
	if err != nil {
		return err
	}
	if job.Kind == protocol.JobPlan {
		if err := afterLook(wtx, r, &in, &res); err != nil {
			return err
		}
	}
	var outputs state.Outputs
	switch {
	case job.Kind == protocol.JobTest:
		err = runs.AfterTests(wtx, r, res.Suspects)
	case job.Kind != protocol.JobPlan:
		outputs, err = afterApply(wtx, r, in, &res)
	case res.Outcome == run.Succeeded && res.Plan != nil:
		if err = afterPlan(wtx, r, in, &res); err == nil && !r.Managed() && !res.Plan.HasChanges {
			outputs, err = afterEmptyPlan(wtx, r, in)
		}
	case job.Preempted && !r.CancelRequested:
		res = run.Result{Outcome: run.Abandoned}
		err = wtx.Tx.AppendNote(r.ID, run.PlanPhase, preemptedNote)
	case res.Outcome != run.Failed && r.Times(run.Planning) >= maxPlanTries:
		res = run.Result{Outcome: run.Failed, Message: fmt.Sprintf("The plan lost its worker %d times.", maxPlanTries)}
	}
	if err != nil {
		return err
	}
	if err := wtx.PrepareReport(r, in, res); err != nil {
		return err
	}
	if err := wtx.Finish(r, res, outputs); err != nil {
		return err
	}
	excuseContention(wtx, r, res)
	if wtx.Workspace.Hold == nil || wtx.Workspace.Hold.RunID != r.ID {
		return nil
	}
	return wtx.Tx.AppendNote(r.ID, run.ApplyPhase, "The workspace is held. Run `furrow recover "+wtx.Workspace.Name+"`.")
}

func afterPlan(wtx *lifecycle.WorkspaceTx, r *run.Run, in run.Inputs, res *run.Result) error {
	if err := runs.KeepChanges(wtx.Tx, r.ID, res.Plan); err != nil {
		return err
	}
	if r.Operation == run.OpCheck {
		return errors.Join(noteSeen(wtx, res), afterCheck(wtx, r, in, res))
	}
	if err := judgePlan(wtx, r, in, res); err != nil {
		return err
	}
	wtx.JudgeDestroy(r, in, res)
	// The apply, and later checks and destroys, must use just what this plan used.
	in.Engine = res.Engine
	in.LockFile = res.LockFile
	if err := blob.RunInputs(r.ID).Put(wtx.Tx, in); err != nil {
		return err
	}
	var changed []string
	for _, change := range res.Plan.Changes {
		if name, ok := strings.CutPrefix(change.Address, run.OutputPrefix); ok {
			changed = append(changed, name)
		}
	}
	if len(changed) == 0 {
		return nil
	}
	return noteAffected(wtx, r, changed)
}

// afterEmptyPlan returns the outputs to publish after a person's plan that changes nothing.
// If that was to be applied, it stands for an apply.
func afterEmptyPlan(wtx *lifecycle.WorkspaceTx, r *run.Run, in run.Inputs) (state.Outputs, error) {
	if r.Mode == run.Writing {
		if err := errors.Join(AcceptEvidence(wtx, r), noteNullOutputs(wtx, r)); err != nil {
			return nil, err
		}
	}
	return wtx.LatestOutputs(in)
}

// afterApply records where an apply or migration left the state, and returns the outputs to publish.
func afterApply(wtx *lifecycle.WorkspaceTx, r *run.Run, in run.Inputs, res *run.Result) (state.Outputs, error) {
	if res.Outcome == run.Succeeded && res.State == nil && !in.Backend.Hosted() {
		res.Outcome = run.Failed
		res.Message = "The apply ended, but its state could not be read back from " + in.Backend.String() + "."
	}
	if r.Operation == run.OpMigrate {
		if res.Outcome != run.Succeeded {
			return nil, nil
		}
		return nil, states.AfterMigration(wtx, r, in.Backend, res)
	}
	if err := afterOwnApply(wtx, r, in, res); err != nil {
		return nil, err
	}
	if err := wtx.NoteScripts(r, in, *res); err != nil {
		return nil, err
	}
	if res.Outcome == run.Lost && !in.Backend.Hosted() {
		wtx.Workspace.State.Empty = false
	}
	if res.Outcome == run.Succeeded {
		summary, err := inputs.LatestSummary(wtx.Tx, wtx.Workspace)
		if err := errors.Join(err, noteNullOutputs(wtx, r)); err != nil {
			return nil, err
		}
		res.Assertions = state.TidyAssertions(summary.Assertions, mask.New(slices.Concat(in.Secrets, in.FormerSecrets)).Text)
	}
	return wtx.LatestOutputs(in)
}
