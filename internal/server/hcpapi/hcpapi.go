// Package hcpapi serves HCP Terraform's API, for the stock CLIs and other clients of go-tfe.
package hcpapi

import (
	"net/http"
	"strings"

	"furrow/internal/core/access"
	"furrow/internal/core/engine"
	"furrow/internal/core/signin"
	"furrow/internal/protocol"
	"furrow/internal/server/authz"
	"furrow/internal/server/httpx"
	"furrow/internal/server/signed"
)

const base = "/api/v2"

type api struct {
	Services
	externalURL string
}

// Register adds discovery, the API and its signed URLs to mux. Without an external URL, those
// that it hands out name the host that was asked.
func Register(mux *httpx.Mux, service Services, externalURL string) {
	a := api{service, externalURL}
	face := httpx.Face{Log: service.Log, Authenticate: service.Authenticate, WriteError: writeError}
	for pattern, handler := range map[string]httpx.Handler{
		"GET /.well-known/terraform.json":          a.discover,
		"PUT /signed/{grant}/configurations/{id}":  a.uploadConfig,
		"PUT /signed/{grant}/states/{id}":          a.uploadState,
		"PUT /signed/{grant}/json-states/{id}":     a.uploadJSONState,
		"GET /signed/{grant}/runs/{id}/logs/plan":  a.readLog(planLog),
		"GET /signed/{grant}/runs/{id}/logs/apply": a.readLog(applyLog),
		"GET /signed/{grant}/runs/{id}/logs/test":  a.readLog(testLog),
	} {
		mux.Handle(pattern, face.Public(handler))
	}
	for pattern, handler := range a.taskRoutes() {
		mux.Handle(pattern, face.Public(handler))
	}
	routes := mux.Inner(base)
	for pattern, handler := range a.stageRoutes() {
		routes.Handle(pattern, face.Public(handler))
	}
	for _, table := range []map[string]httpx.Handler{
		a.routes(),
		a.workspaceRoutes(),
		a.identityRoutes(),
		a.agentRoutes(),
		a.variableSetRoutes(),
		a.queryRoutes(),
		a.moduleRoutes(),
		a.runTriggerRoutes(),
	} {
		for pattern, handler := range table {
			routes.Handle(pattern, face.Public(atMostOnce(handler)))
		}
	}
	private := face.Private(http.StripPrefix(base, routes))
	mux.HandleFunc(base+"/", func(w http.ResponseWriter, r *http.Request) {
		// The CLI reads these from its ping, whatever the status. The second turns on structured
		// plans, and must not look like a semantic version.
		w.Header().Set("TFP-API-Version", "2.6")
		w.Header().Set("X-TFE-Version", "v202501-1")
		w.Header().Set("TFP-AppName", "Furrow")
		private.ServeHTTP(w, r)
	})
}

func (a api) routes() map[string]httpx.Handler {
	return map[string]httpx.Handler{
		"/":                                   httpx.NotFound,
		"GET /ping":                           noContent,
		"GET /organizations/{org}/runs/queue": a.organizationQueue,

		"GET /organizations/{org}/workspaces":          a.listWorkspaces,
		"POST /organizations/{org}/workspaces":         a.createWorkspace,
		"GET /organizations/{org}/workspaces/{name}":   a.getWorkspace,
		"PATCH /organizations/{org}/workspaces/{name}": a.updateWorkspace,
		"GET /workspaces/{ws}":                         a.getWorkspace,
		"PATCH /workspaces/{ws}":                       a.updateWorkspace,
		"POST /workspaces/{ws}/actions/lock":           a.lock,
		"POST /workspaces/{ws}/actions/unlock":         a.unlock(false),
		"POST /workspaces/{ws}/actions/force-unlock":   a.unlock(true),

		"GET /workspaces/{ws}/vars":         a.listVariables,
		"GET /workspaces/{ws}/all-vars":     a.listAllVariables,
		"POST /workspaces/{ws}/vars":        a.createVariable,
		"GET /workspaces/{ws}/vars/{id}":    a.getVariable,
		"PATCH /workspaces/{ws}/vars/{id}":  a.updateVariable,
		"DELETE /workspaces/{ws}/vars/{id}": a.deleteVariable,

		"GET /workspaces/{ws}/current-state-version":         a.currentState,
		"GET /workspaces/{ws}/current-state-version-outputs": a.currentOutputs,
		"POST /workspaces/{ws}/state-versions":               a.createStateVersion,
		"GET /state-versions":                                a.listStateVersions,
		"GET /state-versions/{id}":                           a.getStateVersion,
		"GET /state-versions/{id}/download":                  a.downloadState,
		"GET /state-versions/{id}/outputs":                   a.versionOutputs,
		"GET /state-version-outputs/{id}":                    a.getOutput,

		"POST /workspaces/{ws}/configuration-versions": a.createConfigVersion,
		"GET /configuration-versions/{id}":             a.getConfigVersion,

		"POST /runs":                           a.createRun,
		"GET /workspaces/{ws}/runs":            a.listRuns,
		"GET /runs/{id}":                       a.getRun,
		"GET /runs/{id}/run-events":            a.runEvents,
		"POST /runs/{id}/actions/{action}":     a.actOnRun,
		"GET /plans/{id}":                      a.getPhase(planLog),
		"GET /applies/{id}":                    a.getPhase(applyLog),
		"GET /plans/{id}/json-output":          a.planDocument(protocol.PlanJSON),
		"GET /plans/{id}/json-output-redacted": a.planDocument(protocol.RenderedPlan),
	}
}

func caller(r *http.Request) access.Caller { return httpx.Caller(r.Context()) }

func workspaceRef(r *http.Request) authz.Ref {
	return authz.Ref{Org: r.PathValue("org"), Name: r.PathValue("name"), ID: r.PathValue("ws")}
}

// client returns the stock CLI that sent a request, or nothing for any other client.
// Only the user agent tells the two CLIs apart.
func client(r *http.Request) engine.Choice {
	version := r.Header.Get("Terraform-Version")
	switch {
	case strings.Contains(r.UserAgent(), "OpenTofu/"):
		return engine.Choice{Binary: engine.Tofu, Version: version}
	case version != "":
		return engine.Choice{Binary: engine.Terraform, Version: version}
	}
	return engine.Choice{}
}

func (a api) url(r *http.Request, path string) string {
	return httpx.BaseURL(a.externalURL, r) + path
}

// signedURL has its secret in the path, because the CLI overwrites a log URL's query.
func (a api) signedURL(r *http.Request, purpose signed.Purpose, collection, id string) string {
	return a.url(r, "/signed/"+string(a.Tokens.SignURL(caller(r), purpose, id))+"/"+collection+"/"+id)
}

// signedCaller returns the caller that a signed URL was given to.
func (a api) signedCaller(r *http.Request, purpose signed.Purpose) (access.Caller, error) {
	return a.Tokens.SignedURLCaller(r.Context(), signed.URLSignature(r.PathValue("grant")), purpose, r.PathValue("id"))
}

// upload reads a request's body once its signature has been checked.
func (a api) upload(r *http.Request) func() ([]byte, error) {
	return func() ([]byte, error) { return httpx.ReadUpload(r.Body, a.MaxUpload) }
}

func noContent(w http.ResponseWriter, _ *http.Request) error {
	w.WriteHeader(http.StatusNoContent)
	return nil
}

func (a api) discover(w http.ResponseWriter, _ *http.Request) error {
	services := map[string]any{"login.v1": signin.ServiceAt(a.externalURL)}
	for _, name := range []string{"tfe.v2", "tfe.v2.1", "tfe.v2.2", "state.v2"} {
		services[name] = a.externalURL + base + "/"
	}
	httpx.WriteJSON(w, http.StatusOK, "application/json", services)
	return nil
}
