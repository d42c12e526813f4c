package hcpapi

import (
	"cmp"
	"net/http"
	"strings"

	"furrow/internal/core/fault"
	"furrow/internal/core/ptr"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/authz"
	"furrow/internal/server/httpx"
	"furrow/internal/server/lifecycle"
	"furrow/internal/server/signed"
	"furrow/internal/server/views"
)

// testLog is the log of a run's apply phase, from which the CLI drops nothing.
var testLog = phaseKind{phase: run.ApplyPhase, preamble: startOfText}

func (a api) moduleRoutes() map[string]httpx.Handler {
	const module = "registry-modules/private/{namespace}/{module}/{provider}"
	routes := map[string]httpx.Handler{
		"POST /organizations/{org}/registry-modules": a.createModule,
		"GET /organizations/{org}/" + module:         a.getModule,
		"DELETE /organizations/{org}/" + module:      a.deleteModule,
	}
	for pattern, handler := range map[string]httpx.Handler{
		"POST test-runs/configuration-versions": a.createTestConfig,
		"POST test-runs":                        a.createTestRun,
		"GET test-runs":                         a.listTestRuns,
		"GET test-runs/{id}":                    a.getTestRun,
		"POST test-runs/{id}/cancel":            a.stopRun(run.OpTest, protocol.Cancel),
		"POST test-runs/{id}/force-cancel":      a.stopRun(run.OpTest, protocol.ForceCancel),

		"GET vars":         a.listVariables,
		"POST vars":        a.createVariable,
		"GET vars/{id}":    a.getVariable,
		"PATCH vars/{id}":  a.updateVariable,
		"DELETE vars/{id}": a.deleteVariable,
	} {
		routes[strings.Replace(
			pattern, " ", " /organizations/{org}/tests/"+module+"/", 1,
		)] = func(w http.ResponseWriter, r *http.Request) error {
			ws, err := a.module(r)
			if err != nil {
				return err
			}
			r.SetPathValue("ws", ws.ID)
			return handler(w, r)
		}
	}
	return routes
}

// module returns the workspace of the request's module.
func (a api) module(r *http.Request) (views.Workspace, error) {
	if r.PathValue("namespace") != r.PathValue("org") {
		return views.Workspace{}, fault.New(fault.NotFound, "the namespace of a private module is its organization")
	}
	return a.Runs.Module(
		r.Context(), caller(r), r.PathValue("org"),
		workspace.RegistryModule{Name: r.PathValue("module"), Provider: r.PathValue("provider")},
	)
}

func moduleID(workspaceID string) string { return "mod" + strings.TrimPrefix(workspaceID, "ws") }

type moduleAttributes struct {
	Name      string `json:"name"`
	Provider  string `json:"provider"`
	Registry  string `json:"registry-name"`
	Namespace string `json:"namespace"`
	NoCode    bool   `json:"no-code"`
}

func moduleResource(ws views.Workspace) resource {
	return resource{
		Type: "registry-modules", ID: moduleID(ws.ID),
		Attributes: moduleAttributes{
			Name:      ws.TestedModule.Name,
			Provider:  ws.TestedModule.Provider,
			Registry:  "private",
			Namespace: ws.Org,
		},
		Relationships: map[string]relationship{"organization": related("organizations", ws.Org)},
	}
}

func (a api) getModule(w http.ResponseWriter, r *http.Request) error {
	ws, err := a.module(r)
	if err != nil {
		return err
	}
	return writeOne(w, http.StatusOK, moduleResource(ws))
}

func (a api) deleteModule(w http.ResponseWriter, r *http.Request) error {
	ws, err := a.module(r)
	if err != nil {
		return err
	}
	return answerEmpty(w, deleteRefusal(a.Workspaces.Forget(r.Context(), caller(r), authz.Ref{ID: ws.ID}, false)))
}

func (a api) createModule(w http.ResponseWriter, r *http.Request) error {
	req, err := decode[moduleAttributes](r)
	if err != nil {
		return err
	}
	given, org := req.attributes, r.PathValue("org")
	if given.NoCode || cmp.Or(given.Registry, "private") != "private" || cmp.Or(given.Namespace, org) != org {
		return fault.New(fault.Invalid,
			"Furrow keeps a module only to run its tests, so it must be private, in its organization's namespace, "+
				"and not no-code")
	}
	ws, err := a.Workspaces.CreateModule(r.Context(), caller(r), org, protocol.NewModule{
		RegistryModule: workspace.RegistryModule{Name: given.Name, Provider: given.Provider},
	})
	if err != nil {
		return err
	}
	return writeOne(w, http.StatusCreated, moduleResource(ws))
}

func (a api) createTestConfig(w http.ResponseWriter, r *http.Request) error {
	cv, err := a.Runs.CreateConfigVersion(
		r.Context(), caller(r), workspaceRef(r), run.ConfigVersion{Provisional: true, ByCLI: client(r).Binary != ""},
	)
	if err != nil {
		return err
	}
	return a.writeConfigVersion(w, r, cv)
}

func (a api) testRunResource(r *http.Request, t *run.Run) resource {
	names := map[run.Status]string{
		run.Pending:  "queued",
		run.Applying: "started",
		run.Canceled: "canceled",
		run.Errored:  "errored",
	}
	var status string
	switch {
	case t.TestsConcluded():
		status = "finished"
		names[t.Status] = "finished"
	case t.Done():
		status = cmp.Or(names[t.Status], "errored")
	case t.Discardable():
		status = "queued"
	default:
		status = "running"
	}
	summary := ptr.Deref(t.Test, run.TestSummary{Status: "pending"})
	return resource{
		Type: "test-runs", ID: t.ID,
		Attributes: struct {
			Status           string            `json:"status"`
			StatusTimestamps map[string]string `json:"status-timestamps"`
			TestStatus       string            `json:"test-status"`
			Passed           int               `json:"tests-passed"`
			Failed           int               `json:"tests-failed"`
			Errored          int               `json:"tests-errored"`
			Skipped          int               `json:"tests-skipped"`
			LogReadURL       string            `json:"log-read-url"`
		}{
			status, stepTimes(t, names), summary.Status, summary.Passed, summary.Failed, summary.Errored,
			summary.Skipped, a.signedURL(r, signed.ReadLog, "runs", t.ID) + "/logs/test",
		},
		Relationships: map[string]relationship{
			"registry-module":       related("registry-modules", moduleID(t.WorkspaceID)),
			"configuration-version": related("configuration-versions", t.ConfigVersionID),
		},
	}
}

func (a api) createTestRun(w http.ResponseWriter, r *http.Request) error {
	req, err := decode[struct {
		Filters     []string       `json:"filters"`
		Directory   string         `json:"test-directory"`
		Verbose     bool           `json:"verbose"`
		Parallelism int            `json:"parallelism"`
		Variables   givenVariables `json:"variables"`
	}](r, "registry-module", "configuration-version")
	if err != nil {
		return err
	}
	given := req.attributes
	created, err := a.Runs.CreateTestRun(r.Context(), caller(r), workspaceRef(r),
		lifecycle.RunRequest{
			ConfigVersionID: req.related["configuration-version"],
			Client:          client(r),
			Hostname:        r.Host,
			Variables:       given.Variables.byName(),
		},
		run.TestOptions{
			Filters:     given.Filters,
			Directory:   given.Directory,
			Verbose:     given.Verbose,
			Parallelism: given.Parallelism,
		})
	if err != nil {
		return err
	}
	return writeOne(w, http.StatusCreated, a.testRunResource(r, created.Run))
}

func (a api) getTestRun(w http.ResponseWriter, r *http.Request) error {
	found, err := a.runBy(r, run.OpTest)
	// The CLI asks again at once for as long as the run is queued.
	if err == nil && found.Discardable() && client(r).Binary != "" {
		found, err = a.Runs.AwaitStart(r.Context(), caller(r), found.ID)
	}
	if err != nil {
		return err
	}
	return writeOne(w, http.StatusOK, a.testRunResource(r, found.Run))
}

func (a api) listTestRuns(w http.ResponseWriter, r *http.Request) error {
	found, err := a.runsBy(r, run.OpTest)
	if err != nil {
		return err
	}
	return writePage(w, pagingOf(r), found.Items, found.Total, func(t views.Run) resource {
		return a.testRunResource(r, t.Run)
	})
}
