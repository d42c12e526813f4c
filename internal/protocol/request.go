package protocol

import "context"

// RunOptions say what kind of run a person asks for.
type RunOptions struct {
	Upgrade bool `json:"upgrade,omitempty" doc:"Move to the newest modules and providers that the code allows."`
}

// RequestRun asks for a run of a declared workspace now. The answer's status.request follows it.
func (c *Client) RequestRun(ctx context.Context, name string, options RunOptions) (Workspace, error) {
	return call[Workspace](ctx, c, c.post(options, "workspaces", name, "runs"))
}
