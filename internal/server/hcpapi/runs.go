package hcpapi

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"

	"furrow/internal/core/access"
	"furrow/internal/core/run"
	"furrow/internal/protocol"
	"furrow/internal/server/control"
)

type configVersionAttributes struct {
	Status       string `json:"status"`
	Speculative  bool   `json:"speculative"`
	Provisional  bool   `json:"provisional"`
	AutoQueue    bool   `json:"auto-queue-runs"`
	ErrorMessage string `json:"error-message,omitempty"`
	UploadURL    string `json:"upload-url,omitempty"`
}

func (a api) writeConfigVersion(w http.ResponseWriter, r *http.Request, cv *run.ConfigVersion) error {
	status := http.StatusOK
	attributes := configVersionAttributes{Status: "pending", Speculative: cv.Speculative, Provisional: cv.Provisional, AutoQueue: cv.AutoQueue, ErrorMessage: cv.Refusal}
	// The CLI would poll an errored version for minutes. Its request for the run gets the refusal.
	if cv.Archive != "" || cv.Refusal != "" {
		attributes.Status = "uploaded"
	}
	if r.Method == http.MethodPost {
		status, attributes.UploadURL = http.StatusCreated, a.signedURL(r, control.UploadConfig, "configurations", cv.ID)
	}
	return writeOne(w, status, resource{Type: "configuration-versions", ID: cv.ID, Attributes: attributes})
}

func (a api) createConfigVersion(w http.ResponseWriter, r *http.Request) error {
	req, err := decode[struct {
		Speculative bool  `json:"speculative"`
		Provisional bool  `json:"provisional"`
		AutoQueue   *bool `json:"auto-queue-runs"`
	}](r)
	if err != nil {
		return err
	}
	given := req.attributes
	cv, err := a.CreateConfigVersion(r.Context(), caller(r), workspaceRef(r), run.ConfigVersion{
		Speculative: given.Speculative, Provisional: given.Provisional, AutoQueue: *cmp.Or(given.AutoQueue, new(true)), ByCLI: client(r).Binary != "",
	})
	if err != nil {
		return err
	}
	return a.writeConfigVersion(w, r, cv)
}

func (a api) getConfigVersion(w http.ResponseWriter, r *http.Request) error {
	cv, err := a.ConfigVersion(r.Context(), caller(r), r.PathValue("id"))
	if err != nil {
		return err
	}
	return a.writeConfigVersion(w, r, cv)
}

func (a api) uploadConfig(_ http.ResponseWriter, r *http.Request) error {
	return a.UploadConfig(r.Context(), grant(r), r.PathValue("id"), a.upload(r))
}

// runOptions are the attributes that a run both takes and shows.
type runOptions struct {
	Message         string   `json:"message"`
	IsDestroy       bool     `json:"is-destroy"`
	Refresh         *bool    `json:"refresh"`
	RefreshOnly     bool     `json:"refresh-only"`
	TargetAddrs     []string `json:"target-addrs"`
	ReplaceAddrs    []string `json:"replace-addrs"`
	AutoApply       *bool    `json:"auto-apply"`
	PlanOnly        bool     `json:"plan-only"`
	SavePlan        bool     `json:"save-plan"`
	AllowEmptyApply bool     `json:"allow-empty-apply"`
}

type runAttributes struct {
	runOptions
	Status           run.Status        `json:"status"`
	StatusTimestamps map[string]string `json:"status-timestamps"`
	CreatedAt        string            `json:"created-at"`
	HasChanges       bool              `json:"has-changes"`
	TerraformVersion string            `json:"terraform-version"`
	Actions          runActions        `json:"actions"`
	Permissions      runPermissions    `json:"permissions"`
}

type runActions struct {
	Confirmable     bool `json:"is-confirmable"`
	Discardable     bool `json:"is-discardable"`
	Cancelable      bool `json:"is-cancelable"`
	ForceCancelable bool `json:"is-force-cancelable"`
}

type runPermissions struct {
	CanApply       bool `json:"can-apply"`
	CanDiscard     bool `json:"can-discard"`
	CanCancel      bool `json:"can-cancel"`
	CanForceCancel bool `json:"can-force-cancel"`
}

func runResource(r *http.Request, found control.Run) resource {
	stamps := map[string]string{}
	for _, event := range found.Timeline {
		stamps[strings.ReplaceAll(string(event.Status), "_", "-")+"-at"] = timestamp(event.At)
	}
	options, write := found.Options, caller(r).Can(access.Write, found.Workspace.Scope())
	return resource{
		Type: "runs", ID: found.ID,
		Attributes: runAttributes{
			runOptions: runOptions{
				Message: found.Comment, IsDestroy: options.Destroy, Refresh: new(!options.SkipRefresh), RefreshOnly: options.RefreshOnly,
				TargetAddrs: options.Targets, ReplaceAddrs: options.Replace, AutoApply: &found.AutoApply,
				PlanOnly: found.Mode == run.Speculative, SavePlan: found.Mode == run.Saved, AllowEmptyApply: found.AllowEmptyApply,
			},
			Status: found.Status, StatusTimestamps: stamps, CreatedAt: timestamp(found.CreatedAt()),
			HasChanges: found.HasChanges, TerraformVersion: found.Engine.Version,
			Actions:     runActions{found.Confirmable(), found.Discardable(), found.Cancelable(), found.CancelRequested && !found.Done()},
			Permissions: runPermissions{write, write, write, write},
		},
		Relationships: map[string]relationship{
			"workspace":             related("workspaces", found.WorkspaceID),
			"configuration-version": related("configuration-versions", found.ConfigVersionID),
			"plan":                  related(planLog.kind, planLog.id(found.ID)),
			"apply":                 related(applyLog.kind, applyLog.id(found.ID)),
			"task-stages":           stageLinks(found),
		},
	}
}

// writeRun includes all that the CLI ever asks to have included: it crashes on what is missing.
func (a api) writeRun(w http.ResponseWriter, r *http.Request, status int, found control.Run) error {
	return writeOne(w, status, runResource(r, found), append(stageResources(r, found),
		workspaceResource(r, found.Workspace), a.phaseResource(r, planLog, found.Run), a.phaseResource(r, applyLog, found.Run))...)
}

func (a api) createRun(w http.ResponseWriter, r *http.Request) error {
	req, err := decode[struct {
		runOptions
		Variables []struct {
			Key   string `json:"key"`
			Value string `json:"value"`
		} `json:"variables"`
		GenerateConfig bool `json:"allow-config-generation"`
	}](r, "workspace", "configuration-version")
	if err != nil {
		return err
	}
	given := req.attributes
	if given.GenerateConfig {
		return unsupported("-generate-config-out")
	}
	variables := map[string]string{}
	for _, v := range given.Variables {
		variables[v.Key] = v.Value
	}
	created, err := a.CreateRun(r.Context(), caller(r), control.Ref{ID: cmp.Or(req.related["workspace"], "(none given)")}, control.RunRequest{
		ConfigVersionID: req.related["configuration-version"], Client: client(r), Comment: given.Message, Variables: variables,
		PlanOnly: given.PlanOnly, SavePlan: given.SavePlan, AllowEmptyApply: given.AllowEmptyApply, AutoApply: given.AutoApply,
		Options: run.Options{
			Destroy: given.IsDestroy, RefreshOnly: given.RefreshOnly, SkipRefresh: !*cmp.Or(given.Refresh, new(true)),
			Targets: given.TargetAddrs, Replace: given.ReplaceAddrs,
		},
	})
	if err != nil {
		return err
	}
	return a.writeRun(w, r, http.StatusCreated, created)
}

func (a api) getRun(w http.ResponseWriter, r *http.Request) error {
	found, err := a.ReadRun(r.Context(), caller(r), r.PathValue("id"))
	if err != nil {
		return err
	}
	return a.writeRun(w, r, http.StatusOK, found)
}

func (a api) listRuns(w http.ResponseWriter, r *http.Request) error {
	p := pagingOf(r)
	found, err := a.Runs(r.Context(), caller(r), workspaceRef(r), p.offset(), p.size)
	if err != nil {
		return err
	}
	return writePage(w, p, found.Items, found.Total, func(item control.Run) resource { return runResource(r, item) })
}

func (a api) runEvents(w http.ResponseWriter, r *http.Request) error {
	found, err := a.ReadRun(r.Context(), caller(r), r.PathValue("id"))
	if err != nil {
		return err
	}
	position := 0
	return writeAll(w, found.Timeline, func(event run.Event) resource {
		position++
		return resource{Type: "run-events", ID: fmt.Sprintf("re-%s-%d", found.ID, position), Attributes: struct {
			Action    run.Status `json:"action"`
			CreatedAt string     `json:"created-at"`
		}{event.Status, timestamp(event.At)}}
	})
}

func (a api) actOnRun(w http.ResponseWriter, r *http.Request) error {
	action := protocol.RunAction(r.PathValue("action"))
	if action == "apply" {
		action = protocol.Approve
	}
	if err := a.ActOnRun(r.Context(), caller(r), r.PathValue("id"), action); err != nil {
		return err
	}
	w.WriteHeader(http.StatusAccepted)
	return nil
}
