package hcpapi

import (
	"cmp"
	"net/http"
	"strings"

	"furrow/internal/core/access"
	"furrow/internal/core/engine"
	"furrow/internal/core/fault"
	"furrow/internal/core/workspace"
	"furrow/internal/server/views"
)

type workspaceAttributes struct {
	Name             string               `json:"name"`
	Description      string               `json:"description"`
	CreatedAt        string               `json:"created-at"`
	Source           string               `json:"source"`
	SourceName       string               `json:"source-name"`
	SourceURL        string               `json:"source-url"`
	ExecutionMode    workspace.Execution  `json:"execution-mode"`
	Operations       bool                 `json:"operations"`
	TerraformVersion string               `json:"terraform-version"`
	WorkingDirectory string               `json:"working-directory"`
	AutoApply        bool                 `json:"auto-apply"`
	AutoTriggered    bool                 `json:"auto-apply-run-trigger"`
	AllowDestroy     bool                 `json:"allow-destroy-plan"`
	Locked           bool                 `json:"locked"`
	ResourceCount    int                  `json:"resource-count"`
	RunsCount        int                  `json:"workspace-kpis-runs-count,omitempty"`
	Structured       bool                 `json:"structured-run-output-enabled"`
	GlobalState      bool                 `json:"global-remote-state"`
	ProjectState     bool                 `json:"project-remote-state"`
	TagNames         []string             `json:"tag-names"`
	Actions          workspaceActions     `json:"actions"`
	Permissions      workspacePermissions `json:"permissions"`
}

type workspaceActions struct {
	Destroyable bool `json:"is-destroyable"`
}

type workspacePermissions struct {
	CanReadSettings   bool `json:"can-read-settings"`
	CanReadState      bool `json:"can-read-state-versions"`
	CanReadVariable   bool `json:"can-read-variable"`
	CanQueueRun       bool `json:"can-queue-run"`
	CanQueueApply     bool `json:"can-queue-apply"`
	CanQueueDestroy   bool `json:"can-queue-destroy"`
	CanUpdateVariable bool `json:"can-update-variable"`
	CanLock           bool `json:"can-lock"`
	CanUnlock         bool `json:"can-unlock"`
	CanUpdate         bool `json:"can-update"`
	CanForceUnlock    bool `json:"can-force-unlock"`
	CanDestroy        bool `json:"can-destroy"`
	// The CLI asks for a safe delete whenever this permission is present, whatever its value.
	CanForceDelete bool `json:"can-force-delete"`
}

func permissionsOn(c access.Caller, scope access.Scope) workspacePermissions {
	read := c.Can(access.Read, scope)
	write := c.Can(access.Write, scope)
	admin := c.Can(access.Admin, scope)
	return workspacePermissions{
		CanReadSettings: read, CanReadVariable: read,
		CanReadState: c.Can(access.Plan, scope), CanQueueRun: c.Can(access.Plan, scope),
		CanQueueApply: write, CanQueueDestroy: write, CanUpdateVariable: write, CanLock: write, CanUnlock: write,
		CanUpdate: admin, CanForceUnlock: admin, CanDestroy: admin, CanForceDelete: admin,
	}
}

// shownVersion returns the version that a CLI compares with its own, which means something only if it is the
// program that would run here.
func shownVersion(r *http.Request, ws views.Workspace) string {
	recorded, asking := ws.Settings.Engine, client(r).Binary
	if ws.Spec.Declared() || ws.Spec.Engine != (engine.Choice{}) || asking != "" && (asking != recorded.Binary ||
		ws.Local()) {
		return engine.Latest
	}
	return cmp.Or(recorded.Version, engine.Latest)
}

func describeWorkspace(r *http.Request, ws views.Workspace) workspaceAttributes {
	set := ws.Settings
	attributes := workspaceAttributes{
		Name:             ws.Name,
		Description:      set.Description,
		CreatedAt:        timestamp(ws.CreatedAt),
		Source:           "tfe-api",
		SourceName:       set.SourceName,
		SourceURL:        set.SourceURL,
		ExecutionMode:    ws.Execution(),
		Operations:       !ws.Local(),
		TerraformVersion: shownVersion(r, ws),
		WorkingDirectory: ws.WorkingDirectory(),
		AutoApply:        set.AutoApply,
		AutoTriggered:    set.AutoApplyTriggered,
		AllowDestroy:     !set.NoDestroyPlans,
		ResourceCount:    ws.State.Resources,
		Structured:       !set.TextLogs,
		// The stock CLI takes "locked" and a pending current run to mean that a person has the lock.
		Locked:       ws.Lock != nil && (ws.Lock.RunID == "" || client(r).Binary == ""),
		GlobalState:  ws.Audience() == workspace.WholeOrganization,
		ProjectState: ws.Audience() == workspace.WholeProject,
		TagNames:     tagsOf(ws),
		Actions:      workspaceActions{ws.CheckApply(true) == nil},
		Permissions:  permissionsOn(caller(r), ws.Scope()),
	}
	if ws.Spec.Declared() {
		attributes.Source = "document"
	}
	return attributes
}

func workspaceResource(r *http.Request, ws views.Workspace) resource {
	return resource{
		Type: "workspaces", ID: ws.ID, Attributes: describeWorkspace(r, ws),
		Relationships: map[string]relationship{
			"organization":                  related("organizations", ws.Org),
			"project":                       related("projects", ws.ProjectID),
			"agent-pool":                    agentPool(ws),
			"current-run":                   related("runs", ws.CurrentRun()),
			"current-state-version":         related("state-versions", ws.State.VersionID),
			"current-configuration-version": related("configuration-versions", cmp.Or(ws.ConfigVersionID, ws.AnnouncedConfigID)),
			"locked-by":                     lockedBy(ws.Lock),
		},
		Links: map[string]string{
			"self":      base + "/organizations/" + ws.Org + "/workspaces/" + ws.Name,
			"self-html": "/app/" + ws.Org + "/" + ws.Name,
		},
	}
}

func lockedBy(lock *workspace.Lock) relationship {
	if lock == nil {
		return relationship{}
	}
	// An ID begins with its kind. The API has no way to name an organization as the holder.
	id := cmp.Or(lock.RunID, lock.OwnerID, access.AdminID)
	if kind, _, _ := strings.Cut(id, "-"); kind == "run" || kind == "user" || kind == "team" {
		return related(kind+"s", id)
	}
	return relationship{}
}

// workspaceAnswer returns a function that writes what a use case returned.
func workspaceAnswer(w http.ResponseWriter, r *http.Request, status int) func(views.Workspace, error) error {
	return func(ws views.Workspace, err error) error {
		if err != nil {
			return err
		}
		return writeOne(w, status, workspaceResource(r, ws))
	}
}

// lock reads no body: the CLI's reason is a fixed text, and no lock ID is sent.
func (a api) lock(w http.ResponseWriter, r *http.Request) error {
	lock := a.Workspaces.Lock
	if client(r).Binary != "" {
		lock = a.Workspaces.LockForCLI
	}
	ws, err := lock(r.Context(), caller(r), workspaceRef(r))
	return workspaceAnswer(w, r, http.StatusOK)(ws, restoreRefusal(err))
}

func (a api) unlock(force bool) func(http.ResponseWriter, *http.Request) error {
	return func(w http.ResponseWriter, r *http.Request) error {
		ws, err := a.Workspaces.Unlock(r.Context(), caller(r), workspaceRef(r), force)
		if force {
			err = keepMessage(err, fault.Unlocked)
		}
		return workspaceAnswer(w, r, http.StatusOK)(ws, err)
	}
}
