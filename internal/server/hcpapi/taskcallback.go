package hcpapi

import (
	"encoding/json"
	"net/http"
	"strings"

	"furrow/internal/core/fault"
	"furrow/internal/core/run"
	"furrow/internal/protocol"
	"furrow/internal/server/httpx"
	"furrow/internal/server/policies"
)

// taskRoutes are all that a run task's access token opens. No other route knows that token.
func (a api) taskRoutes() map[string]httpx.Handler {
	return map[string]httpx.Handler{
		"PATCH " + base + "/task-results/{id}/callback": a.taskCallback,
		"GET " + base + "/task-results/{id}/plan-json":  a.taskInput(protocol.PlanJSON, "application/json"),
		"GET " + base + "/task-results/{id}/configuration-version": a.taskInput(
			protocol.Configuration, "application/octet-stream",
		),
	}
}

func taskOf(r *http.Request) (token string, id policies.TaskResultID) {
	return strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), policies.ParseTaskResultID(r.PathValue("id"))
}

func (a api) taskInput(name protocol.Artifact, contentType string) httpx.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		token, id := taskOf(r)
		content, err := a.Policies.TaskInput(r.Context(), token, id, name)
		if err == nil {
			httpx.WriteStream(w, contentType, content)
		}
		return err
	}
}

func (a api) taskCallback(_ http.ResponseWriter, r *http.Request) error {
	token, id := taskOf(r)
	return a.Policies.ReportTask(r.Context(), token, id, func() (policies.TaskReport, error) {
		body, err := httpx.ReadDocument(r.Body)
		if err != nil {
			return policies.TaskReport{}, err
		}
		return parseCallback(body)
	})
}

func parseCallback(body []byte) (report policies.TaskReport, err error) {
	req, err := parse[struct {
		Status  run.Verdict `json:"status"`
		Message string      `json:"message"`
		URL     string      `json:"url"`
	}](body, "outcomes[]")
	if err != nil {
		return report, err
	}
	report = policies.TaskReport{Status: req.attributes.Status, Message: req.attributes.Message, URL: req.attributes.URL}
	outcomes, err := itemsOf[json.RawMessage](req.lists["outcomes"])
	for _, item := range outcomes {
		var outcome struct {
			run.Finding
			OutcomeID string `json:"outcome-id"`
		}
		if json.Unmarshal(item.Attributes, &outcome) != nil || outcome.OutcomeID == "" {
			return report, fault.New(fault.Invalid,
				"each outcome needs attributes with an outcome-id, and may have a description, a body, a url and tags")
		}
		outcome.ID = outcome.OutcomeID
		report.Findings = append(report.Findings, outcome.Finding)
	}
	return report, err
}
