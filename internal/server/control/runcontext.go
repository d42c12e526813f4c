package control

import "furrow/internal/core/run"

// describeContext tells a run what HCP Terraform would.
func (u *unit) describeContext(r *run.Run, code run.Context) (run.Context, error) {
	org, err := u.tx.Organization(u.ws.OrgID)
	if err != nil {
		return code, err
	}
	project, err := optional(u.tx.Project(u.ws.ProjectID))
	code.RunID, code.Organization = r.ID, org.Name
	code.ProjectID, code.ProjectName = u.ws.ProjectID, project.Name
	code.WorkspaceID, code.WorkspaceName = u.ws.ID, u.ws.Name
	return code, err
}
