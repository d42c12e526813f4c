package hcpapi

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"furrow/internal/core/variable"
	"furrow/internal/protocol"
	"furrow/internal/server/authz"
	"furrow/internal/server/httpx"
)

func (a api) variableSetRoutes() map[string]httpx.Handler {
	return map[string]httpx.Handler{
		"GET /organizations/{org}/varsets": a.listSets(func(r *http.Request) ([]protocol.VariableSet, error) {
			return a.Variables.VariableSets(r.Context(), caller(r), r.PathValue("org"))
		}),
		"GET /projects/{id}/varsets": a.listSets(func(r *http.Request) ([]protocol.VariableSet, error) {
			return a.Variables.ProjectVariableSets(r.Context(), caller(r), r.PathValue("id"))
		}),
		"GET /workspaces/{ws}/varsets": a.listSets(func(r *http.Request) ([]protocol.VariableSet, error) {
			return a.Variables.WorkspaceVariableSets(r.Context(), caller(r), workspaceRef(r))
		}),
		"POST /organizations/{org}/varsets": a.saveSet,
		"GET /varsets/{set}":                a.getSet,
		"PATCH /varsets/{set}":              a.saveSet,
		"DELETE /varsets/{set}":             a.deleteSet,

		"POST /varsets/{set}/relationships/projects":     a.retargetSet,
		"DELETE /varsets/{set}/relationships/projects":   a.retargetSet,
		"POST /varsets/{set}/relationships/workspaces":   a.retargetSet,
		"DELETE /varsets/{set}/relationships/workspaces": a.retargetSet,

		"GET /varsets/{set}/relationships/vars":         a.listSetVariables,
		"POST /varsets/{set}/relationships/vars":        a.createSetVariable,
		"GET /varsets/{set}/relationships/vars/{id}":    a.getSetVariable,
		"PATCH /varsets/{set}/relationships/vars/{id}":  a.updateSetVariable,
		"DELETE /varsets/{set}/relationships/vars/{id}": a.deleteSetVariable,
	}
}

func setRef(r *http.Request) authz.Ref { return authz.Ref{ID: r.PathValue("set")} }

type setAttributes struct {
	Name        *string `json:"name"`
	Description *string `json:"description"`
	Global      *bool   `json:"global"`
	Priority    *bool   `json:"priority"`
}

// setResource returns a set, and those of its parts that the request asks to have included.
func setResource(r *http.Request, set protocol.VariableSet) (described resource, included []resource) {
	parent := related("organizations", set.Organization)
	if set.Owner.ID != "" {
		parent = related("projects", set.Owner.ID)
	}
	relationships := map[string]relationship{"organization": related("organizations", set.Organization), "parent": parent}
	parts := map[string][]resource{
		"vars":       nil,
		"projects":   namesAs("projects", set.Projects),
		"workspaces": namesAs("workspaces", set.Workspaces),
	}
	for _, v := range set.Variables {
		part := variableResource(r, set.ID, v)
		// A client that follows links would go round for ever.
		part.Relationships = nil
		parts["vars"] = append(parts["vars"], part)
	}
	for kind, all := range parts {
		var ids []string
		for _, part := range all {
			ids = append(ids, part.ID)
		}
		relationships[kind] = relatedAll(kind, ids...)
		if asksFor(r, kind) {
			included = append(included, all...)
		}
	}
	return resource{Type: "varsets", ID: set.ID, Relationships: relationships, Attributes: struct {
		setAttributes
		Variables  int `json:"var-count"`
		Projects   int `json:"project-count"`
		Workspaces int `json:"workspace-count"`
	}{
		setAttributes{&set.Name, &set.Description, &set.Global, &set.Priority}, len(set.Variables), len(set.Projects),
		len(set.Workspaces),
	}}, included
}

func namesAs(kind string, all []protocol.Named) (resources []resource) {
	for _, named := range all {
		resources = append(resources, resource{Type: kind, ID: named.ID, Attributes: struct {
			Name string `json:"name"`
		}{named.Name}})
	}
	return resources
}

func (a api) listSets(list func(*http.Request) ([]protocol.VariableSet, error)) httpx.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		sets, err := list(r)
		if err != nil {
			return err
		}
		p := pagingOf(r)
		sets = slices.DeleteFunc(sets, func(set protocol.VariableSet) bool { return !matchesQuery(r, set.Name) })
		var data, included []resource
		for _, set := range pageOf(p, sets) {
			described, parts := setResource(r, set)
			data = append(data, described)
			included = append(included, parts...)
		}
		return writePage(w, p, data, len(sets), itself, included...)
	}
}

func (a api) getSet(w http.ResponseWriter, r *http.Request) error {
	set, err := a.Variables.VariableSet(r.Context(), caller(r), setRef(r))
	if err != nil {
		return err
	}
	described, included := setResource(r, set)
	return writeOne(w, http.StatusOK, described, included...)
}

// decodeSet reads a set, whose projects and workspaces, if it has them, replace those that it had.
func decodeSet(r *http.Request) (change protocol.VariableSetChange, err error) {
	req, err := decode[setAttributes](r, "parent", "projects[]", "workspaces[]", "vars[]")
	if err != nil {
		return change, err
	}
	given := req.attributes
	change = protocol.VariableSetChange{
		Name:        given.Name,
		Description: given.Description,
		Global:      given.Global,
		Priority:    given.Priority,
	}
	if parent := req.related["parent"]; parent != r.PathValue("org") {
		change.Owner = parent
	}
	for kind, targets := range map[string]*protocol.TargetChange{
		"projects":   &change.Projects,
		"workspaces": &change.Workspaces,
	} {
		var data json.RawMessage
		data, targets.Only = req.lists[kind]
		items, err := itemsOf[struct{}](data)
		if err != nil {
			return change, err
		}
		for _, item := range items {
			targets.Add = append(targets.Add, item.ID)
		}
	}
	items, err := itemsOf[variableAttributes](req.lists["vars"])
	for _, item := range items {
		var v variable.Variable
		item.Attributes.applyTo(&v)
		change.Variables = append(change.Variables, v)
	}
	return change, err
}

func (a api) saveSet(w http.ResponseWriter, r *http.Request) error {
	change, err := decodeSet(r)
	if err != nil {
		return err
	}
	var set protocol.VariableSet
	status := http.StatusOK
	if r.Method == http.MethodPost {
		status = http.StatusCreated
		set, err = a.Variables.CreateVariableSet(r.Context(), caller(r), r.PathValue("org"), change)
	} else {
		set, err = a.Variables.UpdateVariableSet(r.Context(), caller(r), setRef(r), change)
	}
	if err != nil {
		return err
	}
	described, included := setResource(r, set)
	return writeOne(w, status, described, included...)
}

func (a api) deleteSet(w http.ResponseWriter, r *http.Request) error {
	return answerEmpty(w, a.Variables.DeleteVariableSet(r.Context(), caller(r), setRef(r)))
}

func (a api) retargetSet(w http.ResponseWriter, r *http.Request) error {
	ids, err := decodeIdentifiers(r)
	if err != nil {
		return err
	}
	targets := protocol.TargetChange{Add: ids}
	if r.Method == http.MethodDelete {
		targets = protocol.TargetChange{Remove: ids}
	}
	change := protocol.VariableSetChange{Workspaces: targets}
	if strings.HasSuffix(r.URL.Path, "/projects") {
		change = protocol.VariableSetChange{Projects: targets}
	}
	if _, err := a.Variables.UpdateVariableSet(r.Context(), caller(r), setRef(r), change); err != nil {
		return err
	}
	return noContent(w, r)
}

func (a api) listSetVariables(w http.ResponseWriter, r *http.Request) error {
	set, err := a.Variables.VariableSet(r.Context(), caller(r), setRef(r))
	if err != nil {
		return err
	}
	return writeVariables(w, r, set.ID, set.Variables)
}

func (a api) getSetVariable(w http.ResponseWriter, r *http.Request) error {
	set, err := a.Variables.VariableSet(r.Context(), caller(r), setRef(r))
	if err != nil {
		return err
	}
	v, err := variable.List(set.Variables).Find(r.PathValue("id"))
	return writeVariable(w, r, v, err)
}

func (a api) createSetVariable(w http.ResponseWriter, r *http.Request) error {
	v, err := decodeVariable(r)
	if err == nil {
		v, err = a.Variables.AddSetVariable(r.Context(), caller(r), setRef(r), v, false)
	}
	return writeVariable(w, r, v, err)
}

func (a api) updateSetVariable(w http.ResponseWriter, r *http.Request) error {
	req, err := decode[variableAttributes](r)
	if err != nil {
		return err
	}
	v, err := a.Variables.EditSetVariable(
		r.Context(), caller(r), setRef(r), r.PathValue("id"), always(req.attributes.applyTo),
	)
	return writeVariable(w, r, v, err)
}

func (a api) deleteSetVariable(w http.ResponseWriter, r *http.Request) error {
	return answerEmpty(w, a.Variables.DeleteSetVariable(r.Context(), caller(r), setRef(r), r.PathValue("id")))
}
