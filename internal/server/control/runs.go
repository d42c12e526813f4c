package control

import (
	"cmp"
	"context"
	"path"

	"furrow/internal/core/access"
	"furrow/internal/core/engine"
	"furrow/internal/core/fault"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/store"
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
	// creatorID is the ID of the caller whose run it will be.
	creatorID string
}

// Run is a run with its workspace.
type Run struct {
	*run.Run
	Workspace Workspace
}

// CreateRun queues a run.
func (s *Service) CreateRun(ctx context.Context, c access.Caller, ref Ref, req RunRequest) (created Run, err error) {
	req.creatorID = c.ID
	err = s.change(ctx, c, access.Plan, ref, func(u *unit) error {
		if created.Run, err = u.createRun(req, c.Name); err != nil {
			return err
		}
		if err := u.audit(c, "run.create", "%s", created.ID); err != nil {
			return err
		}
		if created.Mode == run.Writing {
			if err := c.Require(access.Write, u.ws.Scope()); err != nil {
				return err
			}
		}
		created.Workspace, err = withOrg(u.tx, u.ws)
		return err
	})
	return created, err
}

func (u *unit) createRun(req RunRequest, by string) (*run.Run, error) {
	ws := u.ws
	cv, err := u.uploadedConfig(cmp.Or(req.ConfigVersionID, ws.ConfigVersionID))
	if err != nil {
		return nil, err
	}
	if cv.ByCLI && cv.RunID != "" && req.Client.Binary != "" {
		// The stock CLI repeats a request whose answer it did not get.
		return u.tx.Run(cv.RunID)
	}
	r := &run.Run{
		Origin: run.FromAPI, Operation: run.OpDeploy, Mode: run.Writing,
		Options: req.Options, Comment: req.Comment, ConfigVersionID: cv.ID,
		AutoApply: *cmp.Or(req.AutoApply, &ws.Settings.AutoApply), AllowEmptyApply: req.AllowEmptyApply,
		CreatorID: req.creatorID, Attended: req.Client.Binary != "",
	}
	if req.PlanOnly || cv.Speculative {
		r.Mode = run.Speculative
	} else if req.SavePlan {
		r.Mode = run.Saved
	} else if err := cmp.Or(ws.CheckApply(req.Options.Destroy), ws.HeldError()); err != nil {
		return nil, err
	}
	if err := cmp.Or(req.Options.Validate(), u.vetRun(r)); err != nil {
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
	in, err := u.uploadInputs(cv)
	if err != nil {
		return nil, err
	}
	if err := u.checkEngine(r, in.Engine); err != nil {
		return nil, err
	}
	if r.Notes, err = u.materials.Override(&in, req.Variables); err != nil {
		return nil, err
	}
	if r.Warnings = u.warnings(req.Client.Binary, in.Engine.Binary); r.Origin == run.FromCLI {
		in.Hostname = req.Hostname
		r.Notes = append(r.Notes, unseenWarnings(r, req.Client)...)
	}
	if err := u.addRun(r, in, by); err != nil {
		return nil, err
	}
	cv.RunID = r.ID
	return r, u.tx.SaveConfigVersion(cv)
}

func (u *unit) uploadedConfig(id string) (*run.ConfigVersion, error) {
	cv, err := optional(u.tx.ConfigVersion(id))
	switch {
	case err != nil:
		return nil, err
	case cv == nil || cv.WorkspaceID != u.ws.ID:
		return nil, fault.New(fault.Invalid, "workspace %s has no such configuration version; upload one first", u.ws.Name)
	case cv.Refusal != "":
		return nil, fault.New(fault.Invalid, "the configuration was refused: %s", cv.Refusal)
	case !cv.ArchivedAt.IsZero():
		return nil, fault.New(fault.Invalid, "configuration version %s is archived; upload a new one", cv.ID)
	case cv.Archive == "":
		return nil, fault.New(fault.Invalid, "configuration version %s has not been uploaded yet", cv.ID)
	}
	return cv, nil
}

// uploadInputs returns the inputs for a run of an uploaded configuration.
func (u *unit) uploadInputs(cv *run.ConfigVersion) (run.Inputs, error) {
	in, obstacle := u.materials.Inputs()
	if obstacle == nil {
		var err error
		if obstacle, err = u.placeState(in.Backend); err != nil {
			return in, err
		}
	}
	if obstacle != nil {
		return in, fault.New(fault.Conflict, "workspace %s cannot run: %s", u.ws.Name, obstacle.Message)
	}
	in.Backend = u.uploadBackend(in.Backend)
	in.Archive, in.Subdir = cv.Archive, path.Clean(u.ws.WorkingDirectory())
	return in, nil
}

// readRun checks the caller's right, and reads something of a run. A run outlives its workspace.
func readRun[T any](ctx context.Context, s *Service, c access.Caller, id string, fn func(*store.Tx, Run) (T, error)) (T, error) {
	return view(ctx, s, func(tx *store.Tx) (none T, err error) {
		r, err := tx.Run(id)
		if err != nil {
			return none, named(err, "run %q", id)
		}
		ws, err := authorizeID(tx, c, access.Read, r.WorkspaceID)
		if err != nil {
			return none, named(err, "run %q", id)
		}
		found, err := withOrg(tx, ws)
		if err != nil {
			return none, err
		}
		return fn(tx, Run{r, found})
	})
}

// ReadRun reads a run.
func (s *Service) ReadRun(ctx context.Context, c access.Caller, id string) (Run, error) {
	return readRun(ctx, s, c, id, func(_ *store.Tx, r Run) (Run, error) { return r, nil })
}

// NoteFailureRead records that the stock CLI has come to a run's failed apply.
func (s *Service) NoteFailureRead(ctx context.Context, c access.Caller, found Run) error {
	return s.change(ctx, c, access.Read, Ref{ID: found.WorkspaceID}, func(u *unit) error {
		r, err := u.tx.Run(found.ID)
		if err != nil {
			return err
		}
		r.FailureRead = true
		return u.tx.SaveRun(r)
	})
}

// DescribeRun reads a run in its native form, with its planned changes.
func (s *Service) DescribeRun(ctx context.Context, c access.Caller, id string) (protocol.Run, error) {
	return readRun(ctx, s, c, id, func(tx *store.Tx, r Run) (described protocol.Run, err error) {
		described = describeRun(r.Run, r.Workspace.Workspace)
		if described.Stages, err = withFindings(tx, r.Run); err != nil {
			return described, err
		}
		if described.Affects, err = affected(tx, c, r); err != nil {
			return described, err
		}
		described.WaitsFor, err = s.whyQueued(tx, id)
		if err != nil {
			return described, err
		}
		described.Changes, described.Asides, err = shownChanges(tx, r.Run)
		return described, err
	})
}

func describeRun(r *run.Run, ws *workspace.Workspace) protocol.Run {
	return protocol.Run{
		ID: r.ID, Workspace: ws.Name, Status: r.Status, Trigger: r.Trigger(),
		Mode: r.Mode, Options: r.Options, Message: r.Message,
		Revision: r.Revision, Engine: r.Engine, HasChanges: r.HasChanges, Counts: r.Counts, Affects: r.Affects, Warnings: r.Warnings, Comments: r.Comments,
		Gates: r.Gates, Assertions: r.Assertions, Confirmable: r.Confirmable(), Overridable: r.Overridable(), Stages: r.Stages, Done: r.Done(), Timeline: r.Timeline,
	}
}

// ListRuns reads a page of a workspace's runs in their native form, newest first.
func (s *Service) ListRuns(ctx context.Context, c access.Caller, ref Ref, after string) (protocol.Page[protocol.Run], error) {
	return read(ctx, s, c, ref, func(tx *store.Tx, ws *workspace.Workspace) (protocol.Page[protocol.Run], error) {
		runs, err := tx.Runs(ws.ID, store.Window{After: after, Limit: pageSize})
		if err != nil {
			return protocol.Page[protocol.Run]{}, err
		}
		return page(runs, func(r *run.Run) string { return r.ID }, nil, func(r *run.Run) (protocol.Run, error) { return describeRun(r, ws), nil })
	})
}

// ActOnRun approves, discards or cancels a run.
func (s *Service) ActOnRun(ctx context.Context, c access.Caller, id string, action protocol.RunAction) error {
	found, err := s.ReadRun(ctx, c, id)
	if err != nil {
		return err
	}
	return s.change(ctx, c, rightToAct(c, found.Run, action), Ref{ID: found.WorkspaceID}, func(u *unit) error {
		r, err := u.settledRun(id)
		if err != nil {
			return err
		}
		// It may have been confirmed since it was read.
		if err := c.Require(rightToAct(c, r, action), u.ws.Scope()); err != nil {
			return err
		}
		if err := u.audit(c, "run."+string(action), "%s", id); err != nil {
			return err
		}
		switch action {
		case protocol.Approve:
			return u.approve(r, c.Name)
		case protocol.Discard:
			return u.Discard(r, c.Name)
		case protocol.Cancel, protocol.ForceCancel:
			return u.Cancel(r, c.Name, action == protocol.ForceCancel)
		}
		return fault.New(fault.NotFound, "there is no action %q", action)
	})
}

func (u *unit) approve(r *run.Run, by string) error {
	if r.Mode == run.Saved && r.Confirmable() {
		if err := cmp.Or(u.ws.CheckApply(r.Options.Destroy), u.ws.HeldError()); err != nil {
			return err
		}
		u.ws.ConfigVersionID = r.ConfigVersionID
	}
	return r.Confirm(by, u.Now)
}
