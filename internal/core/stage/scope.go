// Package stage holds what users declare to check runs with: policy sets and run tasks.
package stage

import (
	"strconv"

	"furrow/internal/core/fault"
	"furrow/internal/core/ident"
	"furrow/internal/core/workspace"
)

// Scope selects workspaces. A workspace is in the scope if any field selects it, unless it is listed as an exception.
type Scope struct {
	All        bool              `json:"all,omitempty" doc:"Every workspace of the organization."`
	Projects   []string          `json:"projects,omitempty"`
	Workspaces []string          `json:"workspaces,omitempty"`
	Labels     map[string]string `json:"labels,omitempty" doc:"The workspaces with all these labels."`
	Except     []string          `json:"except,omitempty" doc:"Workspaces to leave out, by name."`
}

// Validate returns everything wrong with the scope.
func (s Scope) Validate() (problems fault.Problems) {
	switch some := len(s.Projects)+len(s.Workspaces)+len(s.Labels) > 0; {
	case s.All && some:
		problems.Add("all: true leaves nothing for projects, workspaces or labels to select; remove it or them", "all")
	case !s.All && !some:
		problems.Add("say where it applies: give a scope with all: true, or with projects, workspaces or labels")
	}
	problems.Check(workspace.CheckLabels(s.Labels), "labels")
	for i, name := range s.Workspaces {
		problems.Check(ident.CheckName(name), "workspaces", strconv.Itoa(i))
	}
	for i, name := range s.Except {
		problems.Check(ident.CheckName(name), "except", strconv.Itoa(i))
	}
	return problems
}
