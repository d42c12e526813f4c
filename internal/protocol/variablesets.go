package protocol

import (
	"context"
	"net/http"
	"net/url"

	"furrow/internal/core/variable"
)

// Named is a project or a workspace.
type Named struct {
	ID   string `json:"id"`
	Name string `json:"name"`
}

// VariableSet is variables that several workspaces share. It has no sensitive value.
type VariableSet struct {
	ID           string              `json:"id"`
	Organization string              `json:"organization"`
	Owner        Named               `json:"owner,omitzero" required:"false" doc:"The project that owns the set, unless the organization does."`
	Name         string              `json:"name"`
	Description  string              `json:"description,omitempty"`
	Global       bool                `json:"global"`
	Priority     bool                `json:"priority"`
	Projects     []Named             `json:"projects"`
	Workspaces   []Named             `json:"workspaces"`
	Variables    []variable.Variable `json:"variables"`
	Warnings     []string            `json:"warnings,omitempty" doc:"Only in the answer to a change: where the variables that it stored have no effect."`
}

// VariableSetChange updates a set. Fields that are left out keep their values. Projects and workspaces are given by
// name or ID.
type VariableSetChange struct {
	Name        *string      `json:"name,omitempty"`
	Description *string      `json:"description,omitempty"`
	Global      *bool        `json:"global,omitempty" doc:"Apply to every workspace of the organization."`
	Priority    *bool        `json:"priority,omitempty" doc:"Win over every other source of a value."`
	Owner       string       `json:"owner,omitempty" doc:"The project that is to own a new set."`
	Projects    TargetChange `json:"projects,omitzero" required:"false"`
	Workspaces  TargetChange `json:"workspaces,omitzero" required:"false"`
	// Variables are added, each in place of any with its key and category.
	Variables []variable.Variable `json:"variables,omitempty"`
}

// TargetChange changes the projects, or the workspaces, that a set is applied to.
type TargetChange struct {
	Add    []string `json:"add,omitempty"`
	Remove []string `json:"remove,omitempty"`
	Only   bool     `json:"only,omitempty" doc:"Remove all that are not in add."`
}

// VariableSets lists the organization's variable sets.
func (c *Client) VariableSets(ctx context.Context) ([]VariableSet, error) {
	return all[VariableSet](ctx, c, url.Values{}, 0, "variable-sets")
}

// VariableSet reads a variable set.
func (c *Client) VariableSet(ctx context.Context, name string) (VariableSet, error) {
	return call[VariableSet](ctx, c, c.get("variable-sets", name))
}

// CreateVariableSet makes a variable set.
func (c *Client) CreateVariableSet(ctx context.Context, change VariableSetChange) (VariableSet, error) {
	return call[VariableSet](ctx, c, c.post(change, "variable-sets"))
}

// UpdateVariableSet changes a variable set.
func (c *Client) UpdateVariableSet(ctx context.Context, name string, change VariableSetChange) (VariableSet, error) {
	r := c.post(change, "variable-sets", name)
	r.method = http.MethodPatch
	return call[VariableSet](ctx, c, r)
}

// DeleteVariableSet deletes a variable set.
func (c *Client) DeleteVariableSet(ctx context.Context, name string) error {
	return c.do(ctx, c.at(http.MethodDelete, nil, "variable-sets", name))
}

// DeleteSetVariable deletes a variable of a set.
func (c *Client) DeleteSetVariable(ctx context.Context, name, id string) error {
	return c.do(ctx, c.at(http.MethodDelete, nil, "variable-sets", name, "variables", id))
}

// AllVariables lists a workspace's variables with those of its sets.
func (c *Client) AllVariables(ctx context.Context, name string) ([]variable.Sourced, error) {
	return all[variable.Sourced](ctx, c, url.Values{}, 0, "workspaces", name, "all-variables")
}
