package api

import (
	"context"

	"furrow/internal/core/access"
	"furrow/internal/core/variable"
	"furrow/internal/protocol"
)

type newVariableSet struct {
	InOrg
	Body protocol.VariableSetChange
}

func (a api) variableSetRoutes() {
	route(a, "GET variable-sets", "list-variable-sets", "List variable sets",
		func(ctx context.Context, c access.Caller, in *InOrg) (protocol.Page[protocol.VariableSet], error) {
			all, err := a.Variables.VariableSets(ctx, c, in.Org)
			return protocol.Page[protocol.VariableSet]{Items: all}, err
		})
	route(a, "POST variable-sets", "create-variable-set", "Make a variable set",
		func(ctx context.Context, c access.Caller, in *newVariableSet) (protocol.VariableSet, error) {
			return a.Variables.CreateVariableSet(ctx, c, in.Org, in.Body)
		})
	route(a, "GET variable-sets/{name}", "get-variable-set", "Read a variable set",
		func(ctx context.Context, c access.Caller, in *Named) (protocol.VariableSet, error) {
			return a.Variables.VariableSet(ctx, c, in.ref())
		})
	route(a, "PATCH variable-sets/{name}", "update-variable-set", "Change a variable set's settings, targets or variables",
		func(ctx context.Context, c access.Caller, in *namedBody[protocol.VariableSetChange]) (protocol.VariableSet, error) {
			set, err := a.Variables.UpdateVariableSet(ctx, c, in.ref(), in.Body)
			if err != nil {
				return set, err
			}
			set.Warnings, err = a.Variables.SetWarnings(ctx, c, set, in.Body.Variables)
			return set, err
		})
	route(a, "DELETE variable-sets/{name}", "delete-variable-set", "Delete a variable set",
		func(ctx context.Context, c access.Caller, in *Named) (none, error) {
			return none{}, a.Variables.DeleteVariableSet(ctx, c, in.ref())
		})
	route(a, "DELETE variable-sets/{name}/variables/{id}", "delete-set-variable", "Delete a variable of a set",
		func(ctx context.Context, c access.Caller, in *namedItem) (none, error) {
			return none{}, a.Variables.DeleteSetVariable(ctx, c, in.ref(), in.ID)
		})
	route(a, "GET workspaces/{name}/all-variables", "list-all-variables",
		"List a workspace's variables with those of its sets",
		func(ctx context.Context, c access.Caller, in *Named) (protocol.Page[variable.Sourced], error) {
			all, err := a.Variables.AllVariables(ctx, c, in.ref())
			return protocol.Page[variable.Sourced]{Items: all}, err
		})
}
