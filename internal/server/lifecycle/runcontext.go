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
	code.RunID = r.ID
	code.Organization = org.Name
	code.ProjectID = wtx.Workspace.ProjectID
	code.ProjectName = project.Name
	code.WorkspaceID = wtx.Workspace.ID
	code.WorkspaceName = wtx.Workspace.Name
	return code, err
}
