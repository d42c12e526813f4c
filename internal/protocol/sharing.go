package protocol

import (
	"context"

	"furrow/internal/core/workspace"
)

// ShareRequest changes whose runs may read a workspace's state.
type ShareRequest struct {
	With   *workspace.Audience `json:"with,omitempty" doc:"project or organization; or empty, for only the listed workspaces."`
	Clear  bool                `json:"clear,omitempty" doc:"First empty the list of workspaces."`
	Add    []string            `json:"add,omitempty" doc:"Workspaces to add to the list, by name."`
	Remove []string            `json:"remove,omitempty"`
}

// Sharing reads whose runs may read a workspace's state.
func (c *Client) Sharing(ctx context.Context, name string) (workspace.Sharing, error) {
	return call[workspace.Sharing](ctx, c, c.get("workspaces", name, "state", "sharing"))
}

// Share changes whose runs may read a workspace's state.
func (c *Client) Share(ctx context.Context, name string, req ShareRequest) (workspace.Sharing, error) {
	return call[workspace.Sharing](ctx, c, c.post(req, "workspaces", name, "state", "sharing"))
}
