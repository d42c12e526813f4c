package hcpapi

import (
	"cmp"
	"net/http"
	"strings"

	"furrow/internal/core/access"
	"furrow/internal/core/engine"
	"furrow/internal/core/fault"
	"furrow/internal/server/control"
)

type workspaceAttributes struct {
	Name             string               `json:"name"`
	Description      string               `json:"description"`
	CreatedAt        string               `json:"created-at"`
	ExecutionMode    string               `json:"execution-mode"`
	Operations       bool                 `json:"operations"`
	TerraformVersion string               `json:"terraform-version"`
	WorkingDirectory string               `json:"working-directory"`
	AutoApply        bool                 `json:"auto-apply"`
	Locked           bool                 `json:"locked"`
	ResourceCount    int                  `json:"resource-count"`
	Structured       bool                 `json:"structured-run-output-enabled"`
	Permissions      workspacePermissions `json:"permissions"`
}

type workspacePermissions struct {
	CanQueueRun       bool `json:"can-queue-run"`
	CanQueueApply     bool `json:"can-queue-apply"`
	CanQueueDestroy   bool `json:"can-queue-destroy"`
	CanUpdate         bool `json:"can-update"`
	CanUpdateVariable bool `json:"can-update-variable"`
	CanLock           bool `json:"can-lock"`
	CanUnlock         bool `json:"can-unlock"`
	CanForceUnlock    bool `json:"can-force-unlock"`
}

func workspaceResource(r *http.Request, ws control.Workspace) resource {
	// A CLI compares this version with its own, which means something only if it is the same program.
	recorded, asking := ws.Settings.Engine, client(r).Binary
	version := recorded.Version
	if ws.Spec.Declared() || ws.Spec.Engine != (engine.Choice{}) || asking != "" && asking != recorded.Binary {
		version = ""
	}
	currentRun := ws.LatestRunID
	if ws.Lock != nil {
		currentRun = cmp.Or(ws.Lock.RunID, currentRun)
	}
	c, scope := caller(r), ws.Scope()
	write, admin := c.Can(access.Write, scope), c.Can(access.Admin, scope)
	return resource{
		Type: "workspaces", ID: ws.ID,
		Attributes: workspaceAttributes{
			Name: ws.Name, Description: ws.Settings.Description, CreatedAt: timestamp(ws.CreatedAt),
			ExecutionMode: "remote", Operations: true, TerraformVersion: cmp.Or(version, "latest"), WorkingDirectory: ws.WorkingDirectory(),
			AutoApply: ws.Settings.AutoApply, Locked: ws.Lock != nil, ResourceCount: ws.State.Resources,
			Structured:  true,
			Permissions: workspacePermissions{c.Can(access.Plan, scope), write, write, admin, write, write, write, admin},
		},
		Relationships: map[string]relationship{
			"organization":          related("organizations", ws.Org),
			"current-run":           related("runs", currentRun),
			"current-state-version": related("state-versions", ws.State.VersionID),
		},
	}
}

// workspaceAnswer returns a function that writes what a use case returned.
func workspaceAnswer(w http.ResponseWriter, r *http.Request, status int) func(control.Workspace, error) error {
	return func(ws control.Workspace, err error) error {
		if err != nil {
			return err
		}
		return writeOne(w, status, workspaceResource(r, ws))
	}
}

func (a api) getWorkspace(w http.ResponseWriter, r *http.Request) error {
	return workspaceAnswer(w, r, http.StatusOK)(a.Workspace(r.Context(), caller(r), workspaceRef(r)))
}

func (a api) listWorkspaces(w http.ResponseWriter, r *http.Request) error {
	for name := range r.URL.Query() {
		// Ignoring a filter would answer with workspaces that were not meant.
		if name != "search[name]" && (strings.HasPrefix(name, "search[") || strings.HasPrefix(name, "filter[")) {
			return fault.New(fault.Invalid, "Furrow selects workspaces by name only, not by %s; write workspaces { name = \"NAME\" }", name)
		}
	}
	p := pagingOf(r)
	found, err := a.SearchWorkspaces(r.Context(), caller(r), r.PathValue("org"), r.URL.Query().Get("search[name]"), p.offset(), p.size)
	if err != nil {
		return err
	}
	return writePage(w, p, found.Items, found.Total, func(ws control.Workspace) resource { return workspaceResource(r, ws) })
}

func decodeSettings(r *http.Request) (control.SettingsChange, error) {
	req, err := decode[struct {
		Name             *string `json:"name"`
		Description      *string `json:"description"`
		TerraformVersion *string `json:"terraform-version"`
		WorkingDirectory *string `json:"working-directory"`
		AutoApply        *bool   `json:"auto-apply"`
		ExecutionMode    string  `json:"execution-mode"`
	}](r)
	given := req.attributes
	if err == nil && cmp.Or(given.ExecutionMode, "remote") != "remote" {
		err = unsupported("execution-mode: " + given.ExecutionMode)
	}
	return control.SettingsChange{
		Binary: client(r).Binary, Name: given.Name, Description: given.Description, EngineVersion: given.TerraformVersion,
		WorkingDirectory: given.WorkingDirectory, AutoApply: given.AutoApply,
	}, err
}

func (a api) createWorkspace(w http.ResponseWriter, r *http.Request) error {
	settings, err := decodeSettings(r)
	if err != nil {
		return err
	}
	name := *cmp.Or(settings.Name, new(""))
	return workspaceAnswer(w, r, http.StatusCreated)(a.CreateWorkspace(r.Context(), caller(r), r.PathValue("org"), name, settings))
}

func (a api) updateWorkspace(w http.ResponseWriter, r *http.Request) error {
	settings, err := decodeSettings(r)
	if err != nil {
		return err
	}
	return workspaceAnswer(w, r, http.StatusOK)(a.UpdateWorkspace(r.Context(), caller(r), workspaceRef(r), settings))
}

// lock reads no body: the CLI's reason is a fixed text, and no lock ID is sent.
func (a api) lock(w http.ResponseWriter, r *http.Request) error {
	return workspaceAnswer(w, r, http.StatusOK)(a.Lock(r.Context(), caller(r), workspaceRef(r)))
}

func (a api) unlock(force bool) func(http.ResponseWriter, *http.Request) error {
	return func(w http.ResponseWriter, r *http.Request) error {
		return workspaceAnswer(w, r, http.StatusOK)(a.Unlock(r.Context(), caller(r), workspaceRef(r), force))
	}
}
