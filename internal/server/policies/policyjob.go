package policies

import (
	"fmt"

	"furrow/internal/core/run"
	"furrow/internal/core/stage"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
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
		return nil, fmt.Errorf("read the organization: %w", err)
	}
	project, err := tx.Project(ws.ProjectID)
	if err != nil {
		return nil, fmt.Errorf("read the project: %w", err)
	}
	job := &protocol.PolicyJob{
		Run: stage.NewRunInput(r, in, ws, org.Name, stage.Named{ID: project.ID, Name: project.Name}),
	}
	for _, set := range s.PolicySets {
		doc, err := usecase.Optional(tx.DocumentByID(set.ID))
		if err != nil {
			return nil, fmt.Errorf("read a policy set: %w", err)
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
