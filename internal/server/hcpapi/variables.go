package hcpapi

import (
	"cmp"
	"net/http"
	"slices"

	"furrow/internal/core/ptr"
	"furrow/internal/core/variable"
	"furrow/internal/server/authz"
)

type variableAttributes struct {
	Key         *string            `json:"key"`
	Value       *string            `json:"value"`
	Category    *variable.Category `json:"category"`
	HCL         *bool              `json:"hcl"`
	Sensitive   *bool              `json:"sensitive"`
	Description *string            `json:"description"`
}

func (given variableAttributes) applyTo(v *variable.Variable) {
	v.Key = ptr.Deref(given.Key, v.Key)
	v.Value = ptr.Deref(given.Value, v.Value)
	v.Category = ptr.Deref(given.Category, v.Category)
	v.Description = ptr.Deref(given.Description, v.Description)
	v.HCL = ptr.Deref(given.HCL, v.HCL)
	v.Sensitive = ptr.Deref(given.Sensitive, v.Sensitive)
}

// variableResource describes a variable of the set with the ID, or else of the request's workspace.
func variableResource(r *http.Request, setID string, v variable.Variable) resource {
	attributes := struct {
		variableAttributes
		VersionID string `json:"version-id"`
	}{variableAttributes{&v.Key, &v.Value, &v.Category, &v.HCL, &v.Sensitive, &v.Description}, cmp.Or(v.VersionID, v.ID)}
	if v.Sensitive {
		attributes.Value = nil
	}
	owner := map[string]relationship{"configurable": related("workspaces", r.PathValue("ws"))}
	if setID != "" {
		owner = map[string]relationship{"varset": related("varsets", setID)}
	}
	return resource{Type: "vars", ID: v.ID, Attributes: attributes, Relationships: owner}
}

func writeVariables(w http.ResponseWriter, r *http.Request, setID string, all []variable.Variable) error {
	return writeAll(w, all, func(v variable.Variable) resource { return variableResource(r, setID, v) })
}

// writeVariable answers with the result of a use case.
func writeVariable(w http.ResponseWriter, r *http.Request, v variable.Variable, err error) error {
	if err != nil {
		return err
	}
	status := http.StatusOK
	if r.Method == http.MethodPost {
		status = http.StatusCreated
	}
	return writeOne(w, status, variableResource(r, r.PathValue("set"), v))
}

func (a api) variablesOf(r *http.Request, workspaceID string) (relationship, error) {
	all, err := a.Variables.Variables(r.Context(), caller(r), authz.Ref{ID: workspaceID})
	ids := make([]string, len(all))
	for i, v := range all {
		ids[i] = v.ID
	}
	return relatedAll("vars", ids...), err
}

// listVariables is what tofu reads for an import. It must leave sets out: tofu refuses a variable that the module does
// not declare.
func (a api) listVariables(w http.ResponseWriter, r *http.Request) error {
	all, err := a.Variables.Variables(r.Context(), caller(r), workspaceRef(r))
	if err != nil {
		return err
	}
	return writeVariables(w, r, "", all)
}

func (a api) listAllVariables(w http.ResponseWriter, r *http.Request) error {
	all, err := a.Variables.AllVariables(r.Context(), caller(r), workspaceRef(r))
	if err != nil {
		return err
	}
	// A variable that only the spec overrides stays, since the CLI has no other value for it.
	all = slices.CompactFunc(all, func(a, b variable.Sourced) bool {
		return variable.Compare(a.Variable, b.Variable) == 0
	})
	return writeAll(w, all, func(v variable.Sourced) resource { return variableResource(r, v.SetID, v.Variable) })
}

func (a api) getVariable(w http.ResponseWriter, r *http.Request) error {
	all, err := a.Variables.Variables(r.Context(), caller(r), workspaceRef(r))
	if err != nil {
		return err
	}
	v, err := variable.List(all).Find(r.PathValue("id"))
	return writeVariable(w, r, v, err)
}

func decodeVariable(r *http.Request) (v variable.Variable, err error) {
	req, err := decode[variableAttributes](r)
	req.attributes.applyTo(&v)
	return v, err
}

func (a api) createVariable(w http.ResponseWriter, r *http.Request) error {
	v, err := decodeVariable(r)
	if err == nil {
		v, err = a.Variables.AddVariable(r.Context(), caller(r), workspaceRef(r), v, false)
	}
	return writeVariable(w, r, v, err)
}

func (a api) updateVariable(w http.ResponseWriter, r *http.Request) error {
	req, err := decode[variableAttributes](r)
	if err != nil {
		return err
	}
	v, err := a.Variables.EditVariable(
		r.Context(), caller(r), workspaceRef(r), r.PathValue("id"), always(req.attributes.applyTo),
	)
	return writeVariable(w, r, v, err)
}

func (a api) deleteVariable(w http.ResponseWriter, r *http.Request) error {
	return answerEmpty(w, a.Variables.DeleteVariable(r.Context(), caller(r), workspaceRef(r), r.PathValue("id")))
}

// always adapts an edit that cannot fail to a use case that expects an error.
func always(edit func(*variable.Variable)) func(*variable.Variable) error {
	return func(v *variable.Variable) error {
		edit(v)
		return nil
	}
}
