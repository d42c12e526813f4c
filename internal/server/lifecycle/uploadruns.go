package lifecycle

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"furrow/internal/core/backend"
	"furrow/internal/core/engine"
	"furrow/internal/core/fault"
	"furrow/internal/core/ptr"
	"furrow/internal/core/resolve"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/server/store"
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
	// RemoteBackend says that the client has no cloud block, and Hostname is what the client calls the server.
	RemoteBackend bool
	Hostname      string
}

func (req RunRequest) fromCLI() bool { return req.Client.Binary != "" }

// UploadRun is a plan of an uploaded configuration, and its apply unless the request is only for a plan.
type UploadRun struct{ RunRequest }

func (s UploadRun) describe(wtx *WorkspaceTx, by Starter) (draft, error) {
	ws := wtx.Workspace
	r := &run.Run{
		Origin: run.FromAPI, Operation: run.OpDeploy, Mode: run.Writing, Options: s.Options, Comment: s.Comment,
		AutoApply: ptr.Deref(s.AutoApply, ws.Settings.AutoApply), AllowEmptyApply: s.AllowEmptyApply,
	}
	d, err := s.withUpload(wtx, by, r)
	if err != nil || d.repeated {
		return d, err
	}
	switch {
	case s.PlanOnly || d.upload.Speculative:
		r.Mode = run.Speculative
	case s.SavePlan:
		r.Mode = run.Saved
	}
	if s.fromCLI() {
		r.Origin = run.FromCLI
		r.Reader = s.reader(ws)
	}
	return d, checkUploadRun(ws, r)
}

// reader returns how the stock CLI will show the run's log.
func (s UploadRun) reader(ws *workspace.Workspace) run.Reader {
	switch {
	case s.RemoteBackend:
		return run.RemoteBackend
	case ws.Settings.TextLogs || !s.Client.Has(engine.RendersLogs):
		return run.PlainCloud
	}
	return ""
}

// checkUploadRun refuses a run that the workspace's condition, its settings or the run's own options rule out.
func checkUploadRun(ws *workspace.Workspace, r *run.Run) error {
	if r.Mode == run.Writing {
		if err := checkMayApply(ws, r.Options.Destroy); err != nil {
			return err
		}
	}
	if err := r.Options.Validate(); err != nil {
		return err
	}
	switch {
	case ws.Local():
		return ws.LocalError()
	case ws.TestedModule != nil:
		return ws.ModuleError()
	case r.Options.Destroy && ws.Settings.NoDestroyPlans:
		return ws.DestroyError()
	case r.Options.GenerateConfig && r.Mode != run.Speculative:
		// Later checks would use the upload, which lacks those resources, and a repair would destroy them.
		return fault.New(fault.Invalid, "a plan that generates configuration cannot be saved or applied; "+
			"leave out -out, then plan again with the generated file")
	}
	return nil
}

func checkMayApply(ws *workspace.Workspace, destroy bool) error {
	if err := ws.CheckApply(destroy); err != nil {
		return err
	}
	return ws.HeldError()
}

func (s UploadRun) inputs(wtx *WorkspaceTx, d draft) (run.Inputs, error) {
	ws, r := wtx.Workspace, d.run
	if recorded := &ws.Settings.Engine; s.fromCLI() && recorded.Binary == "" && !ws.Spec.Declared() {
		// The first CLI that runs in a workspace chooses its engine.
		*recorded = engine.Choice{Binary: s.Client.Binary, Version: cmp.Or(recorded.Version, s.Client.Version)}
	}
	in, err := uploadInputs(wtx, d.upload)
	if err != nil {
		return in, err
	}
	if err := s.complete(wtx, r, &in); err != nil {
		return in, err
	}
	r.Warnings = startWarnings(ws, wtx.Runs, s.Client.Binary, in.Engine.Binary)
	if s.fromCLI() {
		in.Hostname = s.Hostname
		r.Notes = append(r.Notes, unseenWarnings(r, s.Client)...)
	}
	return in, nil
}

// Query is `terraform query`. Of the request's options it takes only GenerateConfig.
type Query struct{ RunRequest }

func (s Query) describe(wtx *WorkspaceTx, by Starter) (draft, error) {
	if err := wtx.Workspace.LocalError(); err != nil {
		return draft{}, err
	}
	if err := wtx.Workspace.ModuleError(); err != nil {
		return draft{}, err
	}
	return s.withUpload(wtx, by, &run.Run{
		Origin: run.FromAPI, Operation: run.OpQuery, Mode: run.Speculative,
		Options: run.Options{GenerateConfig: s.Options.GenerateConfig},
	})
}

func (s Query) inputs(wtx *WorkspaceTx, d draft) (run.Inputs, error) {
	return s.terraformInputs(wtx, d)
}

// ModuleTest is `terraform test` in a module's workspace. Tests make resources, so they need the right to apply.
type ModuleTest struct {
	RunRequest
	Test run.TestOptions
}

func (s ModuleTest) describe(wtx *WorkspaceTx, by Starter) (draft, error) {
	ws := wtx.Workspace
	if err := ws.LocalError(); err != nil {
		return draft{}, err
	}
	if ws.TestedModule == nil {
		return draft{}, fault.New(fault.Invalid, "workspace %s is not a module's; see `furrow module create`", ws.Name)
	}
	if s.fromCLI() {
		s.Test.Untyped = slices.Sorted(maps.Keys(s.Variables))
	}
	if err := s.Test.Validate(); err != nil {
		return draft{}, err
	}
	if err := checkMayApply(ws, true); err != nil {
		return draft{}, err
	}
	return s.withUpload(wtx, by, &run.Run{
		Origin: run.FromAPI, Operation: run.OpTest, Mode: run.Writing, Options: run.Options{Test: &s.Test},
	})
}

func (s ModuleTest) inputs(wtx *WorkspaceTx, d draft) (run.Inputs, error) {
	in, err := s.terraformInputs(wtx, d)
	// Tests keep no state.
	in.Backend = backend.Target{}
	return in, err
}

// withUpload returns the draft of r with the requested configuration version, or the run that this version has already.
func (req RunRequest) withUpload(wtx *WorkspaceTx, by Starter, r *run.Run) (draft, error) {
	cv, err := findUpload(wtx.Tx, wtx.Workspace, cmp.Or(req.ConfigVersionID, wtx.Workspace.ConfigVersionID))
	if err != nil {
		return draft{}, err
	}
	if cv.ByCLI && cv.RunID != "" && req.fromCLI() {
		// The stock CLI repeats a request whose answer it did not get.
		earlier, err := wtx.Run(cv.RunID)
		return draft{run: earlier, repeated: true}, err
	}
	r.ConfigVersionID = cv.ID
	r.CreatorID = by.id
	r.Attended = req.fromCLI()
	return draft{run: r, upload: cv}, nil
}

// findUpload returns a configuration version of the workspace that can be run.
func findUpload(tx *store.Tx, ws *workspace.Workspace, id string) (*run.ConfigVersion, error) {
	cv, err := usecase.Optional(tx.ConfigVersion(id))
	switch {
	case err != nil:
		return nil, fmt.Errorf("read configuration version %s: %w", id, err)
	case cv == nil || cv.WorkspaceID != ws.ID:
		return nil, fault.New(fault.Invalid, "workspace %s has no such configuration version; upload one first", ws.Name)
	case cv.Refusal != "":
		return nil, fault.New(fault.Invalid, "the configuration was refused: %s", cv.Refusal)
	case !cv.ArchivedAt.IsZero():
		return nil, fault.New(fault.Invalid, "configuration version %s is archived; upload a new one", cv.ID)
	case cv.Archive == "":
		return nil, fault.New(fault.Invalid, "configuration version %s has not been uploaded yet", cv.ID)
	}
	return cv, nil
}

// uploadInputs returns the workspace's inputs with the code of an upload.
func uploadInputs(wtx *WorkspaceTx, cv *run.ConfigVersion) (run.Inputs, error) {
	in, blocker := wtx.Sources.Inputs()
	if blocker == nil {
		var err error
		blocker, err = wtx.placeState(in.Backend)
		if err != nil {
			return in, err
		}
	}
	if blocker != nil {
		return in, fault.New(fault.Conflict, "workspace %s cannot run: %s", wtx.Workspace.Name, blocker.Message)
	}
	// The backend block of uploaded code names Furrow, so there is nothing to look up in the module.
	in.Backend = wtx.Sources.Known(in.Backend)
	in.Backend.Lookup = nil
	in.Archive = cv.Archive
	var err error
	in.Subdir, err = rootInUpload(wtx, cv.Archive)
	return in, err
}

// complete refuses a run that no allowed version of the engine could do, and adds the request's variables.
func (req RunRequest) complete(wtx *WorkspaceTx, r *run.Run, in *run.Inputs) error {
	for _, feature := range r.Options.Needs(r.Operation == run.OpQuery) {
		if err := in.Engine.Allow(feature); err != nil {
			return fault.New(fault.Invalid,
				"%v. To change the version that workspace %s runs, apply a Workspace document with spec.engine.version",
				err, wtx.Workspace.Name)
		}
	}
	var err error
	r.Notes, err = wtx.Sources.Override(in, req.Variables)
	return err
}

// terraformInputs returns the inputs of a query or a test, which only terraform can run.
func (req RunRequest) terraformInputs(wtx *WorkspaceTx, d draft) (run.Inputs, error) {
	in, err := uploadInputs(wtx, d.upload)
	if err != nil {
		return in, err
	}
	in.Engine = engineOrTerraform(wtx.Sources, req.Client.Version)
	if in.Engine.Binary != engine.Terraform {
		return in, fault.New(fault.Invalid, "workspace %s runs %s, and a remote %s needs terraform; "+
			"apply a Workspace document with spec.engine.binary: terraform",
			wtx.Workspace.Name, in.Engine.Binary, d.run.Operation)
	}
	in.Hostname = req.Hostname
	err = req.complete(wtx, d.run, &in)
	return in, err
}

// engineOrTerraform returns the workspace's engine or, if it has none yet, terraform of the version.
// The workspace does not record that choice.
func engineOrTerraform(sources resolve.InputSources, version string) engine.Choice {
	ws := *sources.Workspace
	own := ws.Settings.Engine
	ws.Settings.Engine = engine.Choice{Binary: cmp.Or(own.Binary, engine.Terraform), Version: cmp.Or(own.Version, version)}
	sources.Workspace = &ws
	return sources.Engine()
}
