package protocol

import (
	"context"
	"net/url"

	"furrow/internal/core/workspace"
)

// Module is a module whose tests can be run remotely.
type Module struct {
	workspace.RegistryModule
	Workspace string `json:"workspace" doc:"Holds the tests' variables and runs."`
}

// NewModule asks for a module.
type NewModule struct {
	workspace.RegistryModule
	Project string `json:"project,omitempty" doc:"The name of the project for its workspace."`
}

// Modules lists the organization's modules.
func (c *Client) Modules(ctx context.Context) ([]Module, error) {
	return all[Module](ctx, c, url.Values{}, 0, "modules")
}

// CreateModule makes a module, and its workspace.
func (c *Client) CreateModule(ctx context.Context, m NewModule) (Module, error) {
	return call[Module](ctx, c, c.post(m, "modules"))
}
