package hcpapi

import (
	"cmp"
	"net/http"

	"furrow/internal/core/fault"
	"furrow/internal/core/ptr"
	"furrow/internal/core/run"
	"furrow/internal/core/search"
	"furrow/internal/protocol"
	"furrow/internal/server/authz"
	"furrow/internal/server/httpx"
	"furrow/internal/server/lifecycle"
	"furrow/internal/server/signed"
	"furrow/internal/server/usecase"
	"furrow/internal/server/views"
)

func (a api) queryRoutes() map[string]httpx.Handler {
	return map[string]httpx.Handler{
		"POST /queries":                           a.createQuery,
		"GET /workspaces/{ws}/queries":            a.listQueries,
		"GET /queries/{id}":                       a.getQuery,
		"POST /queries/{id}/actions/cancel":       a.stopRun(run.OpQuery, protocol.Cancel),
		"POST /queries/{id}/actions/force-cancel": a.stopRun(run.OpQuery, protocol.ForceCancel),
	}
}

// givenVariables are the variables of one request, as HCL expressions.
type givenVariables []*struct {
	Key   string `json:"key"`
	Value string `json:"value"`
}

func (given givenVariables) byName() map[string]string {
	variables := map[string]string{}
	for _, v := range given {
		// Terraform before 1.4 begins the list with a null for each variable.
		if v != nil {
			variables[v.Key] = v.Value
		}
	}
	return variables
}

// stepTimes returns when a run had each of the statuses that have a name.
func stepTimes(of *run.Run, names map[run.Status]string) map[string]string {
	stamps := map[string]string{}
	for _, event := range of.Timeline {
		if name := names[event.Status]; name != "" {
			stamps[name+"-at"] = timestamp(event.At)
		}
	}
	return stamps
}

func (a api) queryResource(r *http.Request, q *run.Run) resource {
	names := map[run.Status]string{
		run.PlanQueued:         "queuing",
		run.Planning:           "running",
		run.PlannedAndFinished: "finished",
		run.Canceled:           "canceled",
		run.Errored:            "errored",
	}
	status := cmp.Or(names[q.Status], "canceled")
	if q.Discardable() {
		status = "queued"
	}
	return resource{
		Type: "queries", ID: q.ID,
		Attributes: struct {
			Status           string            `json:"status"`
			StatusTimestamps map[string]string `json:"status-timestamps"`
			Source           string            `json:"source"`
			CreatedAt        string            `json:"created-at"`
			TerraformVersion string            `json:"terraform-version"`
			GenerateConfig   bool              `json:"generate-config-out"`
			LogReadURL       string            `json:"log-read-url"`
		}{
			status, stepTimes(q, names), "tfe-api", timestamp(q.CreatedAt()), q.Engine.Version,
			q.Options.GenerateConfig, a.signedURL(r, signed.ReadLog, "runs", q.ID) + "/logs/plan",
		},
		Relationships: map[string]relationship{
			"workspace":             related("workspaces", q.WorkspaceID),
			"configuration-version": related("configuration-versions", q.ConfigVersionID),
		},
	}
}

func (a api) createQuery(w http.ResponseWriter, r *http.Request) error {
	req, err := decode[struct {
		Source         string         `json:"source"`
		Variables      givenVariables `json:"variables"`
		GenerateConfig *bool          `json:"generate-config-out"`
	}](r, "workspace", "configuration-version")
	if err != nil {
		return err
	}
	created, err := a.Runs.CreateQuery(r.Context(), caller(r), authz.Ref{
		ID: cmp.Or(req.related["workspace"], "(none given)"),
	}, lifecycle.RunRequest{
		ConfigVersionID: req.related["configuration-version"],
		Client:          client(r),
		Hostname:        r.Host,
		Variables:       req.attributes.Variables.byName(),
		Options:         run.Options{GenerateConfig: ptr.Deref(req.attributes.GenerateConfig, true)},
	})
	if err != nil {
		return err
	}
	return a.writeQuery(w, r, http.StatusCreated, created)
}

// runBy reads the request's run, which must have the operation, and be of the request's workspace if it names one.
func (a api) runBy(r *http.Request, op run.Operation) (views.Run, error) {
	found, err := a.Runs.ReadRun(r.Context(), caller(r), r.PathValue("id"))
	if err == nil && (found.Operation != op || cmp.Or(r.PathValue("ws"), found.WorkspaceID) != found.WorkspaceID) {
		err = fault.New(fault.NotFound, "%s %q not found", op, found.ID)
	}
	return found, err
}

func (a api) getQuery(w http.ResponseWriter, r *http.Request) error {
	found, err := a.runBy(r, run.OpQuery)
	if err != nil {
		return err
	}
	if client(r).Binary != "" {
		a.Runs.Follow(r.Context(), found.Run)
	}
	return a.writeQuery(w, r, http.StatusOK, found)
}

func (a api) listQueries(w http.ResponseWriter, r *http.Request) error {
	found, err := a.runsBy(r, run.OpQuery)
	if err != nil {
		return err
	}
	data, included, err := a.queryResources(r, found.Items...)
	if err != nil {
		return err
	}
	return writePage(w, pagingOf(r), data, found.Total, itself, included...)
}

func (a api) runsBy(r *http.Request, op run.Operation) (usecase.Slice[views.Run], error) {
	p := pagingOf(r)
	q := search.RunQuery{Sources: []string{string(op)}, Offset: p.offset(), Limit: p.size}
	return a.Views.Runs(r.Context(), caller(r), workspaceRef(r), q)
}

// queryResources describes queries, and the people who started them.
func (a api) queryResources(r *http.Request, queries ...views.Run) (data, included []resource, err error) {
	people, err := a.peopleOf(r, queries...)
	for _, q := range queries {
		described := a.queryResource(r, q.Run)
		described.Relationships["created-by"] = related("users", people[q.CreatedBy()])
		data = append(data, described)
		included = append(included, people.include(r, "created-by", q.CreatedBy())...)
	}
	return data, included, err
}

func (a api) writeQuery(w http.ResponseWriter, r *http.Request, status int, q views.Run) error {
	data, included, err := a.queryResources(r, q)
	if err != nil {
		return err
	}
	return writeOne(w, status, data[0], included...)
}

func (a api) stopRun(op run.Operation, action protocol.RunAction) httpx.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		found, err := a.runBy(r, op)
		if err != nil {
			return err
		}
		// A caller who may not cancel gets that refusal from the use case instead.
		if action == protocol.ForceCancel && !found.CancelRequested && found.MayStop(caller(r)) {
			return fault.New(fault.Conflict, "cancel %s first, which gives its engine time to stop", found.ID)
		}
		if err := a.Runs.ActOnRun(r.Context(), caller(r), found.ID, action); err != nil {
			return err
		}
		w.WriteHeader(http.StatusAccepted)
		return nil
	}
}
