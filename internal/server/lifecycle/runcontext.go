package lifecycle

import (
	"furrow/internal/core/run"
	"furrow/internal/server/usecase"
)

// describeContext tells a run what HCP Terraform would.
func (wtx *WorkspaceTx) describeContext(r *run.Run, code run.Context) (run.Context, error) {
	org, err := wtx.Tx.Organization(wtx.Workspace.OrgID)
	if err != nil {
		return code, err
	}
	project, err := usecase.Optional(wtx.Tx.Project(wtx.Workspace.ProjectID))
	code.RunID, code.Organization = r.ID, org.Name
	code.ProjectID, code.ProjectName = wtx.Workspace.ProjectID, project.Name
	code.WorkspaceID, code.WorkspaceName = wtx.Workspace.ID, wtx.Workspace.Name
	return code, err
}
