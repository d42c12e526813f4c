package hcpapi

import (
	"errors"
	"net/http"

	"furrow/internal/core/fault"
	"furrow/internal/core/ptr"
	"furrow/internal/core/workspace"
	"furrow/internal/server/httpx"
	"furrow/internal/server/views"
	"furrow/internal/server/workspaces"
)

// settingsAttributes are the attributes that a workspace takes.
type settingsAttributes struct {
	Name             *string             `json:"name"`
	Description      *string             `json:"description"`
	TerraformVersion *string             `json:"terraform-version"`
	WorkingDirectory *string             `json:"working-directory"`
	AutoApply        *bool               `json:"auto-apply"`
	AutoTriggered    *bool               `json:"auto-apply-run-trigger"`
	AllowDestroy     *bool               `json:"allow-destroy-plan"`
	Structured       *bool               `json:"structured-run-output-enabled"`
	ExecutionMode    workspace.Execution `json:"execution-mode"`
	AgentPoolID      string              `json:"agent-pool-id"`
	// Operations is the older way to say remote or local.
	Operations   *bool   `json:"operations"`
	GlobalState  *bool   `json:"global-remote-state"`
	ProjectState *bool   `json:"project-remote-state"`
	SourceName   *string `json:"source-name"`
	SourceURL    *string `json:"source-url"`
}

func (given settingsAttributes) execution() (workspace.Execution, error) {
	switch {
	case given.Operations == nil:
		return given.ExecutionMode, nil
	case given.ExecutionMode != "":
		return "", fault.New(fault.Invalid, "give execution-mode or operations, not both")
	case *given.Operations:
		return workspace.RemoteExecution, nil
	}
	return workspace.LocalExecution, nil
}

func decodeSettings(r *http.Request) (workspaces.SettingsChange, error) {
	req, err := decode[settingsAttributes](r, "project", "tags[]", "tag-bindings[]")
	if err != nil {
		return workspaces.SettingsChange{}, err
	}
	given := req.attributes
	execution, err := given.execution()
	if err != nil {
		return workspaces.SettingsChange{}, err
	}
	tags, err := tagChangeOf(req.lists)
	if err != nil {
		return workspaces.SettingsChange{}, err
	}
	return workspaces.SettingsChange{
		Binary:                client(r).Binary,
		Name:                  given.Name,
		ProjectID:             req.related["project"],
		EngineVersion:         given.TerraformVersion,
		WorkingDirectory:      given.WorkingDirectory,
		Execution:             execution,
		PoolID:                given.AgentPoolID,
		AutoApply:             given.AutoApply,
		AllowDestroy:          given.AllowDestroy,
		AutoApplyTriggered:    given.AutoTriggered,
		StructuredLogs:        given.Structured,
		ShareWithOrganization: given.GlobalState,
		ShareWithProject:      given.ProjectState,
		Description:           given.Description,
		SourceName:            given.SourceName,
		SourceURL:             given.SourceURL,
		Tags:                  tags,
	}, nil
}

// settingsAnswer is workspaceAnswer, with the title by which clients know one refusal.
func settingsAnswer(w http.ResponseWriter, r *http.Request, status int) func(views.Workspace, error) error {
	return func(ws views.Workspace, err error) error {
		if errors.Is(err, workspaces.ErrTwoAudiences) {
			writeProblem(w, http.StatusUnprocessableEntity, "invalid attribute", fault.Message(err))
			return nil
		}
		return workspaceAnswer(w, r, status)(ws, err)
	}
}

func (a api) createWorkspace(w http.ResponseWriter, r *http.Request) error {
	settings, err := decodeSettings(r)
	if err != nil {
		return err
	}
	name := ptr.Deref(settings.Name, "")
	return settingsAnswer(w, r, http.StatusCreated)(a.Workspaces.CreateWorkspace(
		r.Context(), caller(r), r.PathValue("org"), name, settings,
	))
}

func (a api) updateWorkspace(w http.ResponseWriter, r *http.Request) error {
	settings, err := decodeSettings(r)
	if err != nil {
		return err
	}
	return settingsAnswer(w, r, http.StatusOK)(a.Workspaces.UpdateWorkspace(
		r.Context(), caller(r), workspaceRef(r), settings,
	))
}

func (a api) deleteWorkspace(force bool) httpx.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		return answerEmpty(w, deleteRefusal(a.Workspaces.Forget(r.Context(), caller(r), workspaceRef(r), force)))
	}
}
