package hcpapi

import (
	"cmp"
	"net/http"
	"strings"

	"furrow/internal/core/access"
	"furrow/internal/core/ptr"
	"furrow/internal/core/run"
	"furrow/internal/protocol"
	"furrow/internal/server/authz"
	"furrow/internal/server/lifecycle"
	"furrow/internal/server/views"
)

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
	GenerateConfig  bool     `json:"allow-config-generation"`
}

type runAttributes struct {
	runOptions
	Status           run.Status        `json:"status"`
	StatusTimestamps map[string]string `json:"status-timestamps"`
	CreatedAt        string            `json:"created-at"`
	HasChanges       bool              `json:"has-changes"`
	TerraformVersion string            `json:"terraform-version"`
	Source           string            `json:"source"`
	TriggerReason    string            `json:"trigger-reason"`
	CanceledAt       string            `json:"canceled-at,omitempty"`
	// A run can be forced to stop as soon as it has been asked to cancel.
	ForceCancelAt string         `json:"force-cancel-available-at,omitempty"`
	Position      int            `json:"position-in-queue,omitempty"`
	Actions       runActions     `json:"actions"`
	Permissions   runPermissions `json:"permissions"`
}

type runActions struct {
	Confirmable     bool `json:"is-confirmable"`
	Discardable     bool `json:"is-discardable"`
	Cancelable      bool `json:"is-cancelable"`
	ForceCancelable bool `json:"is-force-cancelable"`
}

type runPermissions struct {
	CanApply        bool `json:"can-apply"`
	CanDiscard      bool `json:"can-discard"`
	CanCancel       bool `json:"can-cancel"`
	CanForceCancel  bool `json:"can-force-cancel"`
	CanForceExecute bool `json:"can-force-execute"`
}

func runResource(r *http.Request, found views.Run) resource {
	stamps := map[string]string{"plan-queueable-at": timestamp(found.CreatedAt())}
	for _, event := range found.Timeline {
		stamps[strings.ReplaceAll(string(event.Status), "_", "-")+"-at"] = timestamp(event.At)
	}
	reason, canceledAt := "manual", ""
	if found.Managed() {
		reason = string(found.Trigger())
	}
	if !found.CanceledAt.IsZero() {
		canceledAt = timestamp(found.CanceledAt)
	}
	options := found.Options
	write := caller(r).Can(access.Write, found.Workspace.Scope())
	stop := found.MayStop(caller(r))
	return resource{
		Type: "runs", ID: found.ID,
		Attributes: runAttributes{
			runOptions: runOptions{
				Message:         found.Comment,
				IsDestroy:       options.Destroy,
				Refresh:         new(!options.SkipRefresh),
				RefreshOnly:     options.RefreshOnly,
				TargetAddrs:     options.Targets,
				ReplaceAddrs:    options.Replace,
				AutoApply:       &found.AutoApply,
				PlanOnly:        found.Mode == run.Speculative,
				SavePlan:        found.Mode == run.Saved,
				AllowEmptyApply: found.AllowEmptyApply,
				GenerateConfig:  options.GenerateConfig,
			},
			Status: found.Status, StatusTimestamps: stamps, CreatedAt: timestamp(found.CreatedAt()),
			HasChanges: found.HasChanges, TerraformVersion: found.Engine.Version,
			Source: sourceOf(found.Run), TriggerReason: reason, CanceledAt: canceledAt, ForceCancelAt: canceledAt,
			Actions: runActions{found.Confirmable(), found.Discardable(), found.Cancelable(), found.CancelRequested &&
				!found.Done()},
			Permissions: runPermissions{
				CanApply: write, CanDiscard: stop, CanCancel: stop, CanForceCancel: stop,
				CanForceExecute: caller(r).Can(access.Admin, found.Workspace.Scope()),
			},
		},
		Relationships: map[string]relationship{
			"workspace":             related("workspaces", found.WorkspaceID),
			"configuration-version": related("configuration-versions", found.ConfigVersionID),
			"plan":                  related(planLog.kind, planLog.id(found.ID)),
			"apply":                 related(applyLog.kind, applyLog.id(found.ID)),
			"run-events":            relatedAll("run-events", eventIDs(r, found.Run)...),
			"comments":              relatedAll("comments", idsOf(commentResources(found.Run))...),
			"task-stages":           stageLinks(found),
		},
	}
}

// writeRun includes all that the CLI ever asks to have included: it crashes on what is missing.
func (a api) writeRun(w http.ResponseWriter, r *http.Request, status int, found views.Run) error {
	people, err := a.peopleOf(r, found)
	if err != nil {
		return err
	}
	if found.Origin == run.FromCLI && client(r).Binary != "" {
		// The CLI must read the log in the form that it has, even if the setting has changed since.
		found.Workspace.Settings.TextLogs = found.Reader != ""
	}
	data := runResource(r, found)
	included := append(
		people.relate(r, data, found.Run), workspaceResource(r, found.Workspace),
		a.phaseResource(r, planLog, found.Run), a.phaseResource(r, applyLog, found.Run),
	)
	return writeOne(w, status, data, append(included, stageResources(r, found)...)...)
}

func (a api) createRun(w http.ResponseWriter, r *http.Request) error {
	req, err := decode[struct {
		runOptions
		Variables givenVariables `json:"variables"`
	}](r, "workspace", "configuration-version")
	if err != nil {
		return err
	}
	given := req.attributes
	created, err := a.Runs.CreateRun(r.Context(), caller(r), authz.Ref{
		ID: cmp.Or(req.related["workspace"], "(none given)"),
	}, lifecycle.RunRequest{
		ConfigVersionID: req.related["configuration-version"],
		Client:          client(r),
		Comment:         given.Message,
		Variables:       given.Variables.byName(),
		PlanOnly:        given.PlanOnly,
		SavePlan:        given.SavePlan,
		AllowEmptyApply: given.AllowEmptyApply,
		AutoApply:       given.AutoApply,
		RemoteBackend:   r.Header.Get("X-Terraform-Integration") != "cloud",
		Hostname:        r.Host,
		Options: run.Options{
			Destroy: given.IsDestroy, RefreshOnly: given.RefreshOnly, SkipRefresh: !ptr.Deref(given.Refresh, true),
			Targets: given.TargetAddrs, Replace: given.ReplaceAddrs, GenerateConfig: given.GenerateConfig,
		},
	})
	if err != nil {
		return err
	}
	return a.writeRun(w, r, http.StatusCreated, created)
}

func (a api) getRun(w http.ResponseWriter, r *http.Request) error {
	found, err := a.Runs.ReadRun(r.Context(), caller(r), r.PathValue("id"))
	if err == nil && client(r).Binary != "" {
		a.Runs.Follow(r.Context(), found.Run)
		shown := *found.Run
		shown.Status, err = a.statusForCLI(r, found)
		found.Run = &shown
	}
	if err != nil {
		return err
	}
	return a.writeRun(w, r, http.StatusOK, found)
}

func (a api) actOnRun(w http.ResponseWriter, r *http.Request) error {
	action := protocol.RunAction(r.PathValue("action"))
	if action == "apply" {
		action = protocol.Approve
	}
	err := a.withComment(r, func() error {
		if action == "force-execute" {
			return a.Runs.ForceExecute(r.Context(), caller(r), r.PathValue("id"))
		}
		return a.Runs.ActOnRun(r.Context(), caller(r), r.PathValue("id"), action)
	})
	if err != nil {
		return err
	}
	w.WriteHeader(http.StatusAccepted)
	return nil
}
