package hcpapi

import (
	"net/http"

	"furrow/internal/core/run"
	"furrow/internal/core/search"
	"furrow/internal/server/runs"
	"furrow/internal/server/usecase"
	"furrow/internal/server/views"
)

// The sources that HCP has a name for. Any other run's source is its trigger.
const (
	sourceAPI    = "tfe-api"
	sourceCloud  = "terraform+cloud"
	sourceRemote = "terraform"
)

func sourceOf(r *run.Run) string {
	switch {
	case r.Reader == run.RemoteBackend:
		return sourceRemote
	case r.Origin == run.FromCLI:
		return sourceCloud
	case r.Trigger() == run.ByAPI:
		return sourceAPI
	}
	return string(r.Trigger())
}

func runQueryOf(r *http.Request) (search.RunQuery, error) {
	query, p := r.URL.Query(), pagingOf(r)
	q := search.RunQuery{
		Statuses:       commaList(r, "filter[status]"),
		Operations:     commaList(r, "filter[operation]"),
		WorkspaceNames: commaList(r, "filter[workspace_names]"),
		User:           query.Get("search[user]"),
		Revision:       query.Get("search[commit]"),
		Offset:         p.offset(),
		Limit:          p.size,
	}
	for _, source := range commaList(r, "filter[source]") {
		switch source {
		case sourceAPI:
			source = string(run.ByAPI)
		case sourceCloud, sourceRemote:
			source = string(run.ByCLI)
		}
		q.Sources = append(q.Sources, source)
	}
	return q, onlyFilters(
		r, "filter[status]", "filter[operation]", "filter[source]", "filter[workspace_names]", "search[user]",
		"search[commit]",
	)
}

// listRuns serves the runs of a workspace, or of an organization.
func (a api) listRuns(w http.ResponseWriter, r *http.Request) error {
	q, err := runQueryOf(r)
	if err != nil {
		return err
	}
	if client(r).Binary != "" {
		// The CLI reads this list only to count the runs ahead of its own, and would count speculative plans too.
		q.Open = true
		writing := []run.HCPOperation{
			run.HCPPlanAndApply, run.HCPSavePlan, run.HCPDestroy, run.HCPRefreshOnly, run.HCPEmptyApply,
		}
		for _, op := range writing {
			q.Operations = append(q.Operations, string(op))
		}
	}
	var found usecase.Slice[views.Run]
	if org := r.PathValue("org"); org != "" {
		found, err = a.Views.OrganizationRuns(r.Context(), caller(r), org, q)
	} else {
		found, err = a.Views.Runs(r.Context(), caller(r), workspaceRef(r), q)
	}
	if err != nil {
		return err
	}
	people, err := a.peopleOf(r, found.Items...)
	if err != nil {
		return err
	}
	var all, included []resource
	for _, item := range found.Items {
		if client(r).Binary != "" && item.Mode == run.Saved && !item.Reached(run.Confirmed) {
			continue
		}
		data := runResource(r, item)
		all = append(all, data)
		included = append(included, people.relate(r, data, item.Run)...)
		if asksFor(r, "workspace") {
			included = append(included, workspaceResource(r, item.Workspace))
		}
		for _, k := range []phaseKind{planLog, applyLog} {
			if asksFor(r, string(k.phase)) {
				included = append(included, a.phaseResource(r, k, item.Run))
			}
		}
	}
	return writePage(w, pagingOf(r), all, found.Total, itself, included...)
}

func (a api) organizationQueue(w http.ResponseWriter, r *http.Request) error {
	p := pagingOf(r)
	found, err := a.Runs.RunQueue(r.Context(), caller(r), r.PathValue("org"), p.offset(), p.size)
	if err != nil {
		return err
	}
	return writePage(w, p, found.Items, found.Total, func(queued runs.QueuedRun) resource {
		data := runResource(r, queued.Run)
		attributes := data.Attributes.(runAttributes)
		attributes.Position = queued.Position
		data.Attributes = attributes
		return data
	})
}

func (a api) capacity(w http.ResponseWriter, r *http.Request) error {
	org := r.PathValue("org")
	found, err := a.Runs.Capacity(r.Context(), caller(r), org)
	if err != nil {
		return err
	}
	return writeOne(w, http.StatusOK, resource{Type: "organization-capacity", ID: org, Attributes: struct {
		Pending int `json:"pending"`
		Running int `json:"running"`
	}{found.Queued, found.Running}})
}
