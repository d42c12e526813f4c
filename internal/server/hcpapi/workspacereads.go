package hcpapi

import (
	"net/http"
	"strconv"
	"strings"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/search"
	"furrow/internal/server/authz"
	"furrow/internal/server/views"
)

// workspaceWith returns a workspace, and what the request asks to have included with it.
func (a api) workspaceWith(r *http.Request, ws views.Workspace) (data resource, included []resource, err error) {
	ctx, c := r.Context(), caller(r)
	data = workspaceResource(r, ws)
	include := func(name, kind string, all []resource) {
		data.Relationships[name] = relatedAll(kind, idsOf(all)...)
		included = append(included, all...)
	}
	if asksFor(r, "outputs") {
		outputs, err := a.workspaceOutputs(r, ws)
		if err != nil {
			return data, nil, err
		}
		include("outputs", "workspace-outputs", outputs)
	}
	if asksFor(r, "organization") {
		org, err := a.Organizations.Organization(ctx, c, ws.Org)
		if err != nil {
			return data, nil, err
		}
		included = append(included, organizationResource(r)(org))
	}
	if asksFor(r, effectiveBindings) {
		include(effectiveBindings, effectiveBindings, bindingResources(effectiveBindings, ws))
	}
	if id := ws.State.VersionID; id != "" && asksFor(r, "current-state-version") {
		v, err := a.States.StateVersion(ctx, c, id)
		if err != nil {
			return data, nil, err
		}
		included = append(included, a.stateVersionResource(r, v))
	}
	if id := ws.CurrentRun(); id != "" && asksFor(r, "current-run") && c.Can(access.Read, ws.Scope()) {
		found, err := a.Runs.ReadRun(ctx, c, id)
		if err == nil {
			included = append(included, runResource(r, found))
		} else if !fault.Is(err, fault.NotFound) {
			return data, nil, err
		}
	}
	return data, included, nil
}

func idsOf(all []resource) []string {
	ids := make([]string, len(all))
	for i, r := range all {
		ids[i] = r.ID
	}
	return ids
}

func (a api) getWorkspace(w http.ResponseWriter, r *http.Request) error {
	// Modules name a workspace in their cloud blocks and remote states, which a rename does not edit.
	ref := workspaceRef(r)
	ref.OrFormer = true
	ws, err := a.Workspaces.Workspace(r.Context(), caller(r), ref)
	if err != nil {
		return err
	}
	data, included, err := a.workspaceWith(r, ws)
	if err != nil {
		return err
	}
	// The stock CLI reads its workspace several times in each command, and has no use for the count.
	if client(r).Binary == "" && caller(r).Can(access.Read, ws.Scope()) {
		runs, err := a.Views.Runs(r.Context(), caller(r), authz.Ref{ID: ws.ID}, search.RunQuery{})
		if err != nil {
			return err
		}
		attributes := describeWorkspace(r, ws)
		attributes.RunsCount = runs.Total
		data.Attributes = attributes
		data.Relationships["vars"], err = a.variablesOf(r, ws.ID)
		if err != nil {
			return err
		}
	}
	return writeOne(w, http.StatusOK, data, included...)
}

func workspaceQueryOf(r *http.Request) (search.WorkspaceQuery, error) {
	query, p := r.URL.Query(), pagingOf(r)
	q := search.WorkspaceQuery{Offset: p.offset(), Limit: p.size}
	q.WorkspaceFilter = search.WorkspaceFilter{
		Text:        query.Get("search[name]"),
		Pattern:     query.Get("search[wildcard-name]"),
		ProjectID:   query.Get("filter[project][id]"),
		WithoutTags: commaList(r, "search[exclude-tags]"),
		RunStatuses: commaList(r, "filter[current-run][status]"),
	}
	for _, name := range commaList(r, "search[tags]") {
		q.Tags = append(q.Tags, search.TagMatch{Name: name})
	}
	known := []string{
		"search[name]", "search[wildcard-name]", "search[tags]", "search[exclude-tags]", "filter[project][id]",
		"filter[current-run][status]",
	}
	for i := 0; ; i++ {
		pair := "filter[tagged][" + strconv.Itoa(i) + "]"
		if !query.Has(pair + "[key]") {
			break
		}
		q.Tags = append(q.Tags, search.TagMatch{Name: query.Get(pair + "[key]"), Value: query.Get(pair + "[value]")})
		known = append(known, pair+"[key]", pair+"[value]")
	}
	const byRun = "current-run.created-at"
	order, descending := strings.CutPrefix(query.Get("sort"), "-")
	q.ByRun = order == byRun
	q.Descending = descending
	if order != "" && order != "name" && order != byRun {
		return q, fault.New(fault.Invalid, "workspaces cannot be sorted by %q; use name or %s", order, byRun)
	}
	return q, onlyFilters(r, known...)
}

func (a api) listWorkspaces(w http.ResponseWriter, r *http.Request) error {
	q, err := workspaceQueryOf(r)
	if err != nil {
		return err
	}
	found, err := a.Views.SearchWorkspaces(r.Context(), caller(r), r.PathValue("org"), q)
	if err != nil {
		return err
	}
	var all, included []resource
	for _, ws := range found.Items {
		data, more, err := a.workspaceWith(r, ws)
		if err != nil {
			return err
		}
		all = append(all, data)
		included = append(included, more...)
	}
	return writePage(w, pagingOf(r), all, found.Total, itself, included...)
}
