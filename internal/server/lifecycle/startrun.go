package lifecycle

import (
	"cmp"
	"path"

	"furrow/internal/core/engine"
	"furrow/internal/core/fault"
	"furrow/internal/core/ptr"
	"furrow/internal/core/run"
	"furrow/internal/server/blob"
	"furrow/internal/server/usecase"
)

// RunRequest asks for a run of an uploaded configuration.
type RunRequest struct {
	// ConfigVersionID defaults to the workspace's latest.
	ConfigVersionID string
	Options         run.Options
	PlanOnly        bool
	SavePlan        bool
	AllowEmptyApply bool
	// AutoApply defaults to the workspace's setting.
	AutoApply *bool
	Comment   string
	// Variables are HCL expressions by name. They win over every other value.
	Variables map[string]string
	// Client is the stock CLI that asks, if one does.
	Client engine.Choice
	// RemoteBackend says that it has no cloud block, and Hostname is what it calls the server.
	RemoteBackend bool
	Hostname      string
	// CreatorID is the ID of the caller whose run it will be.
	CreatorID string
}

func (wtx *WorkspaceTx) CreateRun(req RunRequest, by string) (*run.Run, error) {
	ws := wtx.Workspace
	cv, err := wtx.UploadedConfig(cmp.Or(req.ConfigVersionID, ws.ConfigVersionID))
	if err != nil {
		return nil, err
	}
	if cv.ByCLI && cv.RunID != "" && req.Client.Binary != "" {
		// The stock CLI repeats a request whose answer it did not get.
		return wtx.Tx.Run(cv.RunID)
	}
	r := &run.Run{
		Origin: run.FromAPI, Operation: run.OpDeploy, Mode: run.Writing,
		Options: req.Options, Comment: req.Comment, ConfigVersionID: cv.ID,
		AutoApply: ptr.Deref(req.AutoApply, ws.Settings.AutoApply), AllowEmptyApply: req.AllowEmptyApply,
		CreatorID: req.CreatorID, Attended: req.Client.Binary != "",
	}
	if req.PlanOnly || cv.Speculative {
		r.Mode = run.Speculative
	} else if req.SavePlan {
		r.Mode = run.Saved
	} else if err := cmp.Or(ws.CheckApply(req.Options.Destroy), ws.HeldError()); err != nil {
		return nil, err
	}
	if err := req.Options.Validate(); err != nil {
		return nil, err
	}
	if err := wtx.vetRun(r); err != nil {
		return nil, err
	}
	if req.Client.Binary != "" {
		r.Origin = run.FromCLI
		if req.RemoteBackend {
			r.Reader = run.RemoteBackend
		} else if ws.Settings.TextLogs || !req.Client.Has(engine.RendersLogs) {
			r.Reader = run.PlainCloud
		}
		if recorded := &ws.Settings.Engine; recorded.Binary == "" && !ws.Spec.Declared() {
			*recorded = engine.Choice{Binary: req.Client.Binary, Version: cmp.Or(recorded.Version, req.Client.Version)}
		}
	}
	in, err := wtx.UploadInputs(cv)
	if err != nil {
		return nil, err
	}
	if err := wtx.CheckEngine(r, in.Engine); err != nil {
		return nil, err
	}
	r.Notes, err = wtx.Sources.Override(&in, req.Variables)
	if err != nil {
		return nil, err
	}
	r.Warnings = wtx.warnings(req.Client.Binary, in.Engine.Binary)
	if r.Origin == run.FromCLI {
		in.Hostname = req.Hostname
		r.Notes = append(r.Notes, unseenWarnings(r, req.Client)...)
	}
	if err := wtx.AddRun(r, in, by); err != nil {
		return nil, err
	}
	cv.RunID = r.ID
	return r, wtx.Tx.SaveConfigVersion(cv)
}

func (wtx *WorkspaceTx) UploadedConfig(id string) (*run.ConfigVersion, error) {
	cv, err := usecase.Optional(wtx.Tx.ConfigVersion(id))
	switch {
	case err != nil:
		return nil, err
	case cv == nil || cv.WorkspaceID != wtx.Workspace.ID:
		return nil, fault.New(fault.Invalid, "workspace %s has no such configuration version; upload one first",
			wtx.Workspace.Name)
	case cv.Refusal != "":
		return nil, fault.New(fault.Invalid, "the configuration was refused: %s", cv.Refusal)
	case !cv.ArchivedAt.IsZero():
		return nil, fault.New(fault.Invalid, "configuration version %s is archived; upload a new one", cv.ID)
	case cv.Archive == "":
		return nil, fault.New(fault.Invalid, "configuration version %s has not been uploaded yet", cv.ID)
	}
	return cv, nil
}

// UploadInputs returns the inputs for a run of an uploaded configuration.
func (wtx *WorkspaceTx) UploadInputs(cv *run.ConfigVersion) (run.Inputs, error) {
	in, obstacle := wtx.Sources.Inputs()
	if obstacle == nil {
		var err error
		obstacle, err = wtx.placeState(in.Backend)
		if err != nil {
			return in, err
		}
	}
	if obstacle != nil {
		return in, fault.New(fault.Conflict, "workspace %s cannot run: %s", wtx.Workspace.Name, obstacle.Message)
	}
	in.Backend = wtx.uploadBackend(in.Backend)
	in.Archive = cv.Archive
	in.Subdir = path.Clean(wtx.Workspace.WorkingDirectory())
	return in, nil
}

// AddRun gives the workspace a run that a person asked for.
func (wtx *WorkspaceTx) AddRun(r *run.Run, in run.Inputs, by string) error {
	if err := wtx.useArchive(in.Archive); err != nil {
		return err
	}
	r.WorkspaceID = wtx.Workspace.ID
	r.Generation = wtx.Workspace.Generation
	r.UpstreamValuesHash = wtx.UpstreamValuesHash
	if err := wtx.loadRules(); err != nil {
		return err
	}
	wtx.Add(r, by)
	return wtx.storeInputs(r, in)
}

func (wtx *WorkspaceTx) storeInputs(r *run.Run, in run.Inputs) error {
	r.Revision = in.Revision
	r.Engine = in.Engine
	wtx.tracked = append(wtx.tracked, trackedRun{run: r})
	var err error
	in.FormerSecrets, err = wtx.formerSecrets(in)
	if err != nil {
		return err
	}
	if wtx.Repeats(r) == "" {
		in.Context, err = wtx.describeContext(r, in.Context)
		if err != nil {
			return err
		}
	}
	return blob.RunInputs(r.ID).Put(wtx.Tx, in)
}
