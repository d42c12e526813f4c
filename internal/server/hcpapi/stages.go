package hcpapi

import (
	"encoding/json"
	"maps"
	"net/http"
	"strings"
	"time"

	"furrow/internal/core/fault"
	"furrow/internal/core/run"
	"furrow/internal/server/httpx"
	"furrow/internal/server/policies"
	"furrow/internal/server/views"
)

func (a api) stageRoutes() map[string]httpx.Handler {
	routes := map[string]httpx.Handler{
		"GET /runs/{id}/task-stages":                       a.listStages,
		"GET /task-stages/{id}":                            a.getStage,
		"POST /task-stages/{id}/actions/override":          a.overrideStage,
		"GET /task-stages/{id}/policy-evaluations":         a.listEvaluations,
		"GET /policy-evaluations/{id}/policy-set-outcomes": a.listSetOutcomes,
		"GET /policy-set-outcomes/{id}":                    a.getSetOutcome,
		"GET /task-results/{id}":                           a.getTaskResult,
	}
	maps.Copy(routes, a.policyRoutes())
	maps.Copy(routes, a.runTaskRoutes())
	return routes
}

// stageView is a stage with its run. Stages and their parts are views of the run, and their IDs contain the run's.
type stageView struct {
	*run.Stage
	of views.Run
}

func (v stageView) id(prefix string) string {
	return prefix + strings.TrimPrefix(v.of.ID, "run") + "-" + string(v.Name)
}

// findStage reads the stage that the path's ID names or belongs to, and returns what is left of that ID.
func (a api) findStage(r *http.Request, prefix string) (v stageView, rest string, err error) {
	id := r.PathValue("id")
	missing := fault.New(fault.NotFound, "%q not found", id)
	parts := append(strings.SplitN(id, "-", 4), "", "", "")
	if parts[0] != prefix {
		return v, "", missing
	}
	v.of, err = a.Runs.ReadRun(r.Context(), caller(r), "run-"+parts[1])
	if err != nil {
		return v, "", err
	}
	v.Stage = v.of.Stage(run.StageName(parts[2]))
	if v.Stage == nil {
		return v, "", missing
	}
	return v, parts[3], nil
}

func stagesOf(found views.Run) []stageView {
	views := make([]stageView, len(found.Stages))
	for i := range found.Stages {
		views[i] = stageView{&found.Stages[i], found}
	}
	return views
}

// stageLinks is a run's relationship to its stages.
func stageLinks(found views.Run) relationship {
	var ids []string
	for _, v := range stagesOf(found) {
		ids = append(ids, v.id("ts"))
	}
	return relatedAll("task-stages", ids...)
}

// stageResources are what a run includes. The CLI learns from them alone which stages to wait for.
func stageResources(r *http.Request, found views.Run) (included []resource) {
	for _, v := range stagesOf(found) {
		included = append(included, v.resource(r))
	}
	return included
}

// progress is the attributes that a stage, a task result and a policy evaluation share.
type progress struct {
	Status           run.Verdict       `json:"status"`
	StatusTimestamps map[string]string `json:"status-timestamps"`
	CreatedAt        string            `json:"created-at"`
	UpdatedAt        string            `json:"updated-at"`
}

func (v stageView) progress(status run.Verdict, ended time.Time) progress {
	created := timestamp(v.of.CreatedAt())
	p := progress{status, map[string]string{}, created, created}
	if !v.StartedAt.IsZero() {
		p.UpdatedAt = timestamp(v.StartedAt)
		p.StatusTimestamps["running-at"] = timestamp(v.StartedAt)
	}
	if !ended.IsZero() {
		p.UpdatedAt = timestamp(ended)
		p.StatusTimestamps[string(status)+"-at"] = timestamp(ended)
	}
	return p
}

type stageAttributes struct {
	progress
	Stage   run.StageName `json:"stage"`
	Actions struct {
		Overridable bool `json:"is-overridable"`
	} `json:"actions"`
	Permissions struct {
		Override       bool `json:"can-override"`
		OverridePolicy bool `json:"can-override-policy"`
		OverrideTasks  bool `json:"can-override-tasks"`
	} `json:"permissions"`
}

func (v stageView) resource(r *http.Request) resource {
	attributes := stageAttributes{progress: v.progress(v.Status, v.EndedAt), Stage: v.Name}
	may := policies.MayOverride(caller(r), v.of.Workspace.Workspace)
	attributes.Actions.Overridable = v.Status == run.StageAwaitingOverride
	attributes.Permissions.Override = may
	attributes.Permissions.OverridePolicy = may
	var results, evaluations []string
	for i := range v.Tasks {
		results = append(results, v.taskResult(i).ID)
	}
	for _, evaluation := range v.evaluations() {
		evaluations = append(evaluations, evaluation.ID)
	}
	return resource{Type: "task-stages", ID: v.id("ts"), Attributes: attributes, Relationships: map[string]relationship{
		"run":                related("runs", v.of.ID),
		"task-results":       relatedAll("task-results", results...),
		"policy-evaluations": relatedAll("policy-evaluations", evaluations...),
	}}
}

func (a api) listStages(w http.ResponseWriter, r *http.Request) error {
	found, err := a.Runs.ReadRun(r.Context(), caller(r), r.PathValue("id"))
	if err != nil {
		return err
	}
	return writeAll(w, stagesOf(found), func(v stageView) resource { return v.resource(r) })
}

func (a api) getStage(w http.ResponseWriter, r *http.Request) error {
	v, _, err := a.findStage(r, "ts")
	if err != nil {
		return err
	}
	var included []resource
	if asksFor(r, "policy-evaluations") {
		included = v.evaluations()
	}
	for i := 0; i < len(v.Tasks) && asksFor(r, "task-results"); i++ {
		included = append(included, v.taskResult(i))
	}
	return writeOne(w, http.StatusOK, v.resource(r), included...)
}

func (a api) overrideStage(w http.ResponseWriter, r *http.Request) error {
	v, _, err := a.findStage(r, "ts")
	if err != nil {
		return err
	}
	body, err := httpx.ReadDocument(r.Body)
	if err != nil {
		return err
	}
	var req struct {
		Comment string `json:"comment"`
	}
	switch {
	case len(body) > 0 && json.Unmarshal(body, &req) != nil:
		return fault.New(fault.Invalid, `the request must be empty, or look like {"comment": "why"}`)
	case v.Name != run.PostPlan:
		return fault.New(fault.Conflict, "only policies can be overridden, and they belong to the post-plan stage")
	case v.Override != nil && v.Override.By == caller(r).Name:
		// The CLI repeats a request whose answer it did not get.
	default:
		if err := a.Runs.Override(r.Context(), caller(r), v.of.ID, req.Comment); err != nil {
			return err
		}
	}
	return a.getStage(w, r)
}

func (v stageView) taskResult(i int) resource {
	task := v.Tasks[i]
	return resource{
		Type: "task-results",
		ID:   policies.TaskResultID{RunID: v.of.ID, TaskRef: run.TaskRef{Stage: v.Name, Index: i}}.String(),
		Attributes: struct {
			progress
			Message     string          `json:"message"`
			URL         string          `json:"url"`
			TaskID      string          `json:"task-id"`
			TaskName    string          `json:"task-name"`
			Enforcement run.Enforcement `json:"workspace-task-enforcement-level"`
			Attachment  string          `json:"workspace-task-id"`
		}{
			v.progress(task.Status, task.EndedAt), task.Message, task.URL, task.TaskID, task.Name, task.Enforcement,
			task.AttachmentID,
		},
	}
}

func (a api) getTaskResult(w http.ResponseWriter, r *http.Request) error {
	v, _, err := a.findStage(r, "taskrs")
	if err != nil {
		return err
	}
	id := policies.ParseTaskResultID(r.PathValue("id"))
	if v.of.Task(id.TaskRef) == nil {
		return httpx.NotFound(w, r)
	}
	result := v.taskResult(id.Index)
	result.Relationships = map[string]relationship{"task_stage": related("task-stages", v.id("ts"))}
	return writeOne(w, http.StatusOK, result)
}
