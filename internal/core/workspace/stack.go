package workspace

import (
	"strconv"

	"furrow/internal/core/fault"
	"furrow/internal/core/ident"
)

// Stack is a group of workspaces that are declared, judged and deleted together.
type Stack struct {
	Workspaces []Child `json:"workspaces"`
}

// Child is a workspace that a stack owns.
type Child struct {
	Name   string            `json:"name"`
	Labels map[string]string `json:"labels,omitempty"`
	Spec   Spec              `json:"spec"`
}

// Validate returns everything wrong with the stack.
func (s Stack) Validate() (problems fault.Problems) {
	for i, child := range s.Workspaces {
		index := strconv.Itoa(i)
		problems.Check(ident.CheckName(child.Name), "workspaces", index, "name")
		problems.Check(CheckLabels(child.Labels), "workspaces", index, "labels")
		problems.Nest(child.Spec.Validate(), "workspaces", index, "spec")
	}
	return problems
}
