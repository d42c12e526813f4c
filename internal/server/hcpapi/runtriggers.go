package hcpapi

import (
	"cmp"
	"net/http"

	"furrow/internal/core/fault"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/authz"
	"furrow/internal/server/httpx"
)

func (a api) runTriggerRoutes() map[string]httpx.Handler {
	return map[string]httpx.Handler{
		"GET /workspaces/{ws}/run-triggers":  a.listRunTriggers,
		"POST /workspaces/{ws}/run-triggers": a.createRunTrigger,
		"GET /run-triggers/{id}":             a.getRunTrigger,
		"DELETE /run-triggers/{id}":          a.deleteRunTrigger,
	}
}

func runTriggerResource(t workspace.RunTrigger) resource {
	return resource{
		Type: "run-triggers", ID: t.ID,
		Attributes: struct {
			Workspace string `json:"workspace-name"`
			Source    string `json:"sourceable-name"`
			CreatedAt string `json:"created-at"`
		}{t.WorkspaceName, t.SourceName, timestamp(t.CreatedAt)},
		Relationships: map[string]relationship{
			"workspace":  related("workspaces", t.WorkspaceID),
			"sourceable": related("workspaces", t.SourceID),
		},
	}
}

// triggerEnds has only names, since the caller need not be able to read a source.
func triggerEnds(r *http.Request, triggers ...workspace.RunTrigger) []resource {
	var ends []protocol.Named
	for _, t := range triggers {
		if asksFor(r, "workspace") {
			ends = append(ends, protocol.Named{ID: t.WorkspaceID, Name: t.WorkspaceName})
		}
		if asksFor(r, "sourceable") {
			ends = append(ends, protocol.Named{ID: t.SourceID, Name: t.SourceName})
		}
	}
	return namesAs("workspaces", ends)
}

func (a api) listRunTriggers(w http.ResponseWriter, r *http.Request) error {
	direction := r.URL.Query().Get("filter[run-trigger][type]")
	all, err := a.Runs.RunTriggers(r.Context(), caller(r), workspaceRef(r), direction == "inbound")
	if err != nil {
		return err
	}
	if direction != "inbound" && direction != "outbound" {
		return fault.New(fault.Invalid, "filter[run-trigger][type] must be inbound or outbound")
	}
	p := pagingOf(r)
	return writePage(w, p, pageOf(p, all), len(all), runTriggerResource, triggerEnds(r, pageOf(p, all)...)...)
}

func (a api) createRunTrigger(w http.ResponseWriter, r *http.Request) error {
	req, err := decode[struct{}](r, "sourceable")
	if err != nil {
		return err
	}
	t, err := a.Runs.CreateRunTrigger(r.Context(), caller(r), workspaceRef(r), authz.Ref{
		ID: cmp.Or(req.related["sourceable"], "(none given)"),
	})
	if err != nil {
		return err
	}
	return writeOne(w, http.StatusCreated, runTriggerResource(t))
}

func (a api) getRunTrigger(w http.ResponseWriter, r *http.Request) error {
	t, err := a.Runs.RunTrigger(r.Context(), caller(r), r.PathValue("id"))
	if err != nil {
		return err
	}
	return writeOne(w, http.StatusOK, runTriggerResource(t), triggerEnds(r, t)...)
}

func (a api) deleteRunTrigger(w http.ResponseWriter, r *http.Request) error {
	return answerEmpty(w, a.Runs.DeleteRunTrigger(r.Context(), caller(r), r.PathValue("id")))
}
