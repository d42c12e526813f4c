package policies

import (
	"furrow/internal/core/access"
	"furrow/internal/core/run"
	"furrow/internal/core/stage"
	"furrow/internal/core/state"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/blob"
	"furrow/internal/server/lifecycle"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// DescribePolicies returns what the runner of a plan needs to evaluate its policies, or nil if it has none.
func DescribePolicies(tx *store.Tx, r *run.Run, ws *workspace.Workspace, in run.Inputs) (*protocol.PolicyJob, error) {
	s := r.Stage(run.PostPlan)
	if s == nil || len(s.PolicySets) == 0 || s.Status != run.StagePending {
		return nil, nil
	}
	org, err := tx.Organization(ws.OrgID)
	if err != nil {
		return nil, err
	}
	project, err := tx.Project(ws.ProjectID)
	if err != nil {
		return nil, err
	}
	job := &protocol.PolicyJob{
		Run: stage.NewRunInput(r, in, ws, org.Name, stage.Named{ID: project.ID, Name: project.Name}),
	}
	for _, set := range s.PolicySets {
		doc, err := usecase.Optional(tx.DocumentByID(set.ID))
		if err != nil {
			return nil, err
		}
		if doc != nil {
			spec := doc.Spec.PolicySet
			job.Sets = append(job.Sets, protocol.PolicySetJob{
				ID:       set.ID,
				Modules:  spec.Modules,
				Data:     spec.Data,
				Policies: spec.Policies,
				Timeout:  spec.TimeLimit(),
			})
		}
	}
	return job, nil
}

// Staged draws the consequences of a change to an open run's stages.
func Staged(wtx *lifecycle.WorkspaceTx, r *run.Run) error {
	var outputs state.Outputs
	if r.Status == run.PlannedAndFinished && !r.Managed() {
		in, err := blob.RunInputs(r.ID).Get(wtx.Tx)
		if err != nil {
			return err
		}
		outputs, err = wtx.LatestOutputs(in)
		if err != nil {
			return err
		}
	}
	return wtx.Staged(r, outputs)
}

// MayOverride reports whether the caller has the right to override the workspace's policies.
func MayOverride(c access.Caller, ws *workspace.Workspace) bool {
	return c.Can(access.OverridePolicies, access.Scope{Org: ws.OrgID})
}

// SettledRun returns one of the workspace's runs, open or not. A decision must not reach a plan
// that a change, not yet reconciled, has outdated.
func SettledRun(wtx *lifecycle.WorkspaceTx, id string) (*run.Run, error) {
	if err := wtx.Reconcile(); err != nil {
		return nil, err
	}
	return wtx.Run(id)
}

// WithFindings returns a run's stages, with their tasks' findings.
func WithFindings(tx *store.Tx, r *run.Run) (stages []run.Stage, err error) {
	stages = run.CloneStages(r.Stages)
	for _, s := range stages {
		for i := range s.Tasks {
			s.Tasks[i].Findings, err = usecase.Optional(blob.Findings(r.ID, run.TaskRef{Stage: s.Name, Index: i}).Get(tx))
			if err != nil {
				return nil, err
			}
		}
	}
	return stages, nil
}
