package hcpapi

import (
	"net/http"

	"furrow/internal/core/fault"
	"furrow/internal/core/ptr"
	"furrow/internal/core/run"
	"furrow/internal/core/stage"
	"furrow/internal/protocol"
	"furrow/internal/server/httpx"
	"furrow/internal/server/policies"
)

func (a api) runTaskRoutes() map[string]httpx.Handler {
	return map[string]httpx.Handler{
		"GET /organizations/{org}/tasks":  a.listRules(protocol.KindRunTask, runTaskResource),
		"POST /organizations/{org}/tasks": a.saveRunTask,
		"GET /tasks/{id}":                 a.getRunTask,
		"PATCH /tasks/{id}":               a.saveRunTask,
		"DELETE /tasks/{id}":              a.deleteRule(protocol.KindRunTask),

		"GET /workspaces/{ws}/tasks":         a.listAttachments,
		"POST /workspaces/{ws}/tasks":        a.saveAttachment,
		"GET /workspaces/{ws}/tasks/{id}":    a.getAttachment,
		"PATCH /workspaces/{ws}/tasks/{id}":  a.saveAttachment,
		"DELETE /workspaces/{ws}/tasks/{id}": a.deleteAttachment,
	}
}

type globalTask struct {
	Enabled *bool           `json:"enabled"`
	Stages  []run.StageName `json:"stages"`
	Level   run.Enforcement `json:"enforcement-level"`
}

type runTaskAttributes struct {
	Name        *string    `json:"name"`
	URL         *string    `json:"url"`
	Description *string    `json:"description"`
	Category    string     `json:"category"`
	HMACKey     *string    `json:"hmac-key"`
	Enabled     *bool      `json:"enabled"`
	Global      globalTask `json:"global-configuration"`
}

func runTaskResource(rule policies.Rule) resource {
	task := rule.RunTask
	m := ptr.Deref(rule.Managed, stage.Managed{})
	var attached []string
	for _, a := range m.Attachments {
		attached = append(attached, a.ID)
	}
	return resource{
		Type: "tasks", ID: rule.ID,
		Attributes: runTaskAttributes{
			Name: &rule.Name, URL: &task.URL, Description: &task.Description, Category: "task", Enabled: new(!m.Disabled),
			Global: globalTask{&task.Scope.All, task.At(), task.Level()},
		},
		Relationships: map[string]relationship{
			"organization":    related("organizations", rule.Org),
			"workspace-tasks": relatedAll("workspace-tasks", attached...),
		},
	}
}

func (a api) getRunTask(w http.ResponseWriter, r *http.Request) error {
	rule, err := a.Policies.Rule(r.Context(), caller(r), protocol.KindRunTask, r.PathValue("id"))
	if err != nil {
		return err
	}
	var included []resource
	if rule.Managed != nil && asksFor(r, "workspace-tasks") {
		for _, attached := range rule.Managed.Attachments {
			included = append(included, attachmentResource(policies.Attachment{Attachment: attached, TaskID: rule.ID}))
		}
	}
	return writeOne(w, http.StatusOK, runTaskResource(rule), included...)
}

func (a api) saveRunTask(w http.ResponseWriter, r *http.Request) error {
	req, err := decode[runTaskAttributes](r)
	given := req.attributes
	if err != nil {
		return err
	}
	if err := fault.OneOf(given.Category, "task"); err != nil {
		return err
	}
	ref, status := ruleRef(r)
	return answerWith(w, status, runTaskResource)(a.Policies.SaveRunTask(
		r.Context(), caller(r), ref, policies.RunTaskChange{
			Name:        given.Name,
			URL:         given.URL,
			Description: given.Description,
			HMACKey:     given.HMACKey,
			Enabled:     given.Enabled,
			Global:      given.Global.Enabled,
			When:        policies.TaskTiming{Stages: given.Global.Stages, Enforcement: given.Global.Level},
		},
	))
}

type attachmentAttributes struct {
	Level  run.Enforcement `json:"enforcement-level"`
	Stages []run.StageName `json:"stages"`
	// Stage is the older way to give one stage.
	Stage run.StageName `json:"stage"`
}

func attachmentResource(a policies.Attachment) resource {
	return resource{
		Type: "workspace-tasks", ID: a.ID, Attributes: attachmentAttributes{a.Enforcement, a.Stages, a.Stages[0]},
		Relationships: map[string]relationship{
			"task":      related("tasks", a.TaskID),
			"workspace": related("workspaces", a.WorkspaceID),
		},
	}
}

func (a api) listAttachments(w http.ResponseWriter, r *http.Request) error {
	all, err := a.Policies.Attachments(r.Context(), caller(r), workspaceRef(r))
	if err != nil {
		return err
	}
	return writePage(w, pagingOf(r), pageOf(pagingOf(r), all), len(all), attachmentResource)
}

func (a api) getAttachment(w http.ResponseWriter, r *http.Request) error {
	return answerWith(w, http.StatusOK, attachmentResource)(a.Policies.Attachment(
		r.Context(), caller(r), workspaceRef(r), r.PathValue("id"),
	))
}

func (a api) saveAttachment(w http.ResponseWriter, r *http.Request) error {
	req, err := decode[attachmentAttributes](r, "task")
	if err != nil {
		return err
	}
	when := policies.TaskTiming{Stages: req.attributes.Stages, Enforcement: req.attributes.Level}
	if when.Stages == nil && req.attributes.Stage != "" {
		when.Stages = []run.StageName{req.attributes.Stage}
	}
	switch {
	case r.Method == http.MethodPost:
		return answerWith(w, http.StatusCreated, attachmentResource)(a.Policies.Attach(
			r.Context(), caller(r), workspaceRef(r), req.related["task"], when,
		))
	case req.related["task"] != "":
		return unsupported("task")
	}
	return answerWith(w, http.StatusOK, attachmentResource)(a.Policies.Reattach(
		r.Context(), caller(r), workspaceRef(r), r.PathValue("id"), &when,
	))
}

func (a api) deleteAttachment(w http.ResponseWriter, r *http.Request) error {
	_, err := a.Policies.Reattach(r.Context(), caller(r), workspaceRef(r), r.PathValue("id"), nil)
	return answerEmpty(w, err)
}
