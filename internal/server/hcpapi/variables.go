package hcpapi

import (
	"cmp"
	"net/http"

	"furrow/internal/core/fault"
	"furrow/internal/core/variable"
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
	v.Key, v.Value = *cmp.Or(given.Key, &v.Key), *cmp.Or(given.Value, &v.Value)
	v.Category, v.Description = *cmp.Or(given.Category, &v.Category), *cmp.Or(given.Description, &v.Description)
	v.HCL, v.Sensitive = *cmp.Or(given.HCL, &v.HCL), *cmp.Or(given.Sensitive, &v.Sensitive)
}

func variableResource(r *http.Request, v variable.Variable) resource {
	attributes := variableAttributes{&v.Key, &v.Value, &v.Category, &v.HCL, &v.Sensitive, &v.Description}
	if v.Sensitive {
		attributes.Value = nil
	}
	return resource{Type: "vars", ID: v.ID, Attributes: attributes, Relationships: map[string]relationship{"configurable": related("workspaces", r.PathValue("ws"))}}
}

func (a api) listVariables(w http.ResponseWriter, r *http.Request) error {
	all, err := a.Variables(r.Context(), caller(r), workspaceRef(r))
	if err != nil {
		return err
	}
	return writeAll(w, all, func(v variable.Variable) resource { return variableResource(r, v) })
}

func (a api) getVariable(w http.ResponseWriter, r *http.Request) error {
	all, err := a.Variables(r.Context(), caller(r), workspaceRef(r))
	for _, v := range all {
		if v.ID == r.PathValue("id") {
			return writeOne(w, http.StatusOK, variableResource(r, v))
		}
	}
	return cmp.Or(err, fault.New(fault.NotFound, "variable %q not found", r.PathValue("id")))
}

func (a api) createVariable(w http.ResponseWriter, r *http.Request) error {
	req, err := decode[variableAttributes](r)
	if err != nil {
		return err
	}
	var v variable.Variable
	req.attributes.applyTo(&v)
	if v, err = a.AddVariable(r.Context(), caller(r), workspaceRef(r), v, false); err != nil {
		return err
	}
	return writeOne(w, http.StatusCreated, variableResource(r, v))
}

func (a api) updateVariable(w http.ResponseWriter, r *http.Request) error {
	req, err := decode[variableAttributes](r)
	if err != nil {
		return err
	}
	v, err := a.EditVariable(r.Context(), caller(r), workspaceRef(r), r.PathValue("id"), req.attributes.applyTo)
	if err != nil {
		return err
	}
	return writeOne(w, http.StatusOK, variableResource(r, v))
}

func (a api) deleteVariable(w http.ResponseWriter, r *http.Request) error {
	if err := a.DeleteVariable(r.Context(), caller(r), workspaceRef(r), r.PathValue("id")); err != nil {
		return err
	}
	return noContent(w, r)
}
