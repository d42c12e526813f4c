package results

import (
	"fmt"
	"slices"
	"strings"

	"furrow/internal/core/run"
	"furrow/internal/core/state"
	"furrow/internal/core/workspace"
	"furrow/internal/server/blob"
	"furrow/internal/server/lifecycle"
	"furrow/internal/server/reviews"
	"furrow/internal/server/store"
)

const preemptedNote = "This plan was stopped to free a slot for another project or for an apply. " +
	"It begins again in its turn, and may then keep its slot for twice as long."

// maxPlanTries keeps a plan that brings its workers down from doing so for ever.
const maxPlanTries = 5

// afterPlan records what a plan found. It returns the outputs to publish if the plan stands for an apply.
func afterPlan(
	wtx *lifecycle.WorkspaceTx, job *store.Job, r *run.Run, in run.Inputs, res *run.Result,
) (state.Outputs, error) {
	if err := afterReadingState(wtx, r, &in, res); err != nil {
		return nil, err
	}
	if res.Outcome != run.Succeeded || res.Plan == nil {
		return nil, afterUnfinishedPlan(wtx, job, r, res)
	}
	if err := keepPlan(wtx, r, in, res); err != nil {
		return nil, err
	}
	if !r.Managed() && !res.Plan.HasChanges {
		return afterEmptyPlan(wtx, r, in)
	}
	return nil, nil
}

// afterUnfinishedPlan decides whether a plan that has not succeeded is tried again.
func afterUnfinishedPlan(wtx *lifecycle.WorkspaceTx, job *store.Job, r *run.Run, res *run.Result) error {
	switch {
	case job.Preempted && !r.CancelRequested:
		*res = run.Result{Outcome: run.Abandoned}
		return note(wtx.Tx, r, run.PlanPhase, preemptedNote)
	case res.Outcome != run.Failed && r.Times(run.Planning) >= maxPlanTries:
		*res = run.Result{Outcome: run.Failed, Message: fmt.Sprintf("The plan lost its worker %d times.", maxPlanTries)}
	}
	return nil
}

// keepPlan stores and judges a plan that has succeeded.
func keepPlan(wtx *lifecycle.WorkspaceTx, r *run.Run, in run.Inputs, res *run.Result) error {
	if err := blob.SaveChanges(wtx.Tx, r.ID, res.Plan.Changes, res.Plan.Asides); err != nil {
		return fmt.Errorf("save the plan's changes: %w", err)
	}
	if err := nameModules(wtx.Tx, r, in, &res.Modules); err != nil {
		return err
	}
	if r.Operation == run.OpCheck {
		if err := updateEvidence(wtx, res); err != nil {
			return err
		}
		if err := adoptCheckedModules(wtx, r, in, res); err != nil {
			return err
		}
		return keepTrace(wtx, r, in, res)
	}
	if err := judgePlan(wtx, r, in, res); err != nil {
		return err
	}
	judgeDestroy(wtx.Workspace, r, in, res)
	if err := reviews.ComparePlan(wtx, r, in, *res); err != nil {
		return err
	}
	// The apply, and later checks and destroys, must use just what this plan used.
	in.Engine = res.Engine
	in.LockFile = res.LockFile
	in.Modules = res.Modules
	in.Earlier = nil
	if err := blob.RunInputs(r.ID).Put(wtx.Tx, in); err != nil {
		return fmt.Errorf("save the inputs of run %s: %w", r.ID, err)
	}
	return noteAffected(wtx.Tx, wtx.Workspace, r, changedOutputs(res.Plan))
}

// afterEmptyPlan returns the outputs to publish after a person's plan that changes nothing.
// If that plan was to be applied, it stands for an apply.
func afterEmptyPlan(wtx *lifecycle.WorkspaceTx, r *run.Run, in run.Inputs) (state.Outputs, error) {
	if r.Mode == run.Writing {
		if err := AcceptEvidence(wtx, r); err != nil {
			return nil, err
		}
		if err := publishNullOutputs(wtx.Tx, wtx.Workspace, r); err != nil {
			return nil, err
		}
	}
	return wtx.LatestOutputs(in)
}

func changedOutputs(plan *run.Plan) []string {
	var names []string
	for _, change := range plan.Changes {
		if name, ok := strings.CutPrefix(change.Address, run.OutputPrefix); ok {
			names = append(names, name)
		}
	}
	return names
}

// noteAffected records which workspaces use the outputs that a plan changes. Everyone who may read the run
// sees its log, so the log names only the workspaces of the run's own project.
func noteAffected(tx *store.Tx, ws *workspace.Workspace, r *run.Run, changed []string) error {
	if len(changed) == 0 {
		return nil
	}
	dependents, err := tx.Dependents(ws.OrgID, store.Link{Kind: store.ToWorkspace, Name: ws.Name})
	if err != nil {
		return fmt.Errorf("read the dependents: %w", err)
	}
	isChanged := func(output string) bool { return slices.Contains(changed, output) }
	for _, dependent := range dependents {
		if !slices.ContainsFunc(dependent.Spec.OutputsUsed(ws.Name), isChanged) {
			continue
		}
		if dependent.ProjectID == ws.ProjectID {
			r.Affects = append(r.Affects, dependent.Name)
		} else {
			r.AffectsElsewhere = append(r.AffectsElsewhere, dependent.Name)
		}
	}
	shown := slices.Clone(r.Affects)
	if n := len(r.AffectsElsewhere); n > 0 {
		shown = append(shown, fmt.Sprintf("%d outside this project", n))
	}
	if len(shown) == 0 {
		return nil
	}
	return note(tx, r, run.PlanPhase, "This plan changes outputs that these workspaces use: "+strings.Join(shown, ", "))
}
