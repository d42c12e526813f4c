package protocol

import "context"

// DeletePlanRequest asks what deleting a workspace would do.
type DeletePlanRequest struct {
	WithStack bool `json:"withStack,omitempty" doc:"Judge it as a part of its stack's delete."`
	Again     bool `json:"again,omitempty" doc:"This repeats a request whose answer was fetching, so no further fetch is needed."`
}

// DeletePlan says what a delete that would not be refused at once would do.
type DeletePlan struct {
	Fetching      bool     `json:"fetching,omitempty" doc:"The source is being fetched. Ask again."`
	RunID         string   `json:"runID,omitempty" doc:"A speculative plan of the destroy. There is none if nothing is to be destroyed."`
	NeedsApproval bool     `json:"needsApproval,omitempty" doc:"The real plan would wait for approval, if it has changes."`
	Blockers      []string `json:"blockers,omitempty" doc:"What else the delete would wait for."`
	Warnings      []string `json:"warnings,omitempty"`
}

// CancelDeleteResponse reports a delete that was called off.
type CancelDeleteResponse struct {
	Destroying []string `json:"destroying,omitempty" doc:"The stack's workspaces whose destroy was already running, and goes on."`
	Warnings   []string `json:"warnings,omitempty"`
}

// PlanDelete starts a dry run of a workspace's delete.
func (c *Client) PlanDelete(ctx context.Context, name string, req DeletePlanRequest) (DeletePlan, error) {
	return call[DeletePlan](ctx, c, c.post(req, "workspaces", name, "delete-plans"))
}

// CancelDelete calls off the delete of a workspace or a stack.
func (c *Client) CancelDelete(ctx context.Context, kind Kind, name string) (CancelDeleteResponse, error) {
	return call[CancelDeleteResponse](ctx, c, c.post(nil, kind.Collection(), name, "cancel-delete"))
}

// ReadsNewerCode reports whether the job, if it is a plan, needs the artifact NewerCode.
func (j *RunJob) ReadsNewerCode() bool { return j.Options.Destroy && j.Inputs.Newer != nil }

// NewerCode is the tar.gz of Inputs.Newer, which the plan of a destroy downloads.
const NewerCode Artifact = "newer-code"
