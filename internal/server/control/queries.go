package control

import (
	"cmp"
	"context"

	"furrow/internal/core/access"
	"furrow/internal/core/backend"
	"furrow/internal/core/engine"
	"furrow/internal/core/fault"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
)

// CreateQuery queues `terraform query`. Of the request's options it takes only GenerateConfig.
func (s *Service) CreateQuery(ctx context.Context, c access.Caller, ref Ref, req RunRequest) (Run, error) {
	return s.createTerraformRun(ctx, c, access.Plan, ref, req, func(ws *workspace.Workspace) (*run.Run, error) {
		return &run.Run{
			Origin: run.FromAPI, Operation: run.OpQuery, Mode: run.Speculative,
			Options: run.Options{GenerateConfig: req.Options.GenerateConfig},
		}, ws.ModuleError()
	})
}

// createTerraformRun queues a query or a test, which only terraform can ask for. begin returns the run, or why there may be none.
func (s *Service) createTerraformRun(ctx context.Context, c access.Caller, right access.Right, ref Ref, req RunRequest,
	begin func(*workspace.Workspace) (*run.Run, error),
) (created Run, err error) {
	err = s.change(ctx, c, right, ref, func(u *unit) (err error) {
		if created.Workspace, err = withOrg(u.tx, u.ws); err != nil {
			return err
		}
		r, err := begin(u.ws)
		if err = cmp.Or(u.ws.LocalError(), err); err != nil {
			return err
		}
		cv, err := u.uploadedConfig(cmp.Or(req.ConfigVersionID, u.ws.ConfigVersionID))
		if err != nil {
			return err
		}
		if cv.ByCLI && cv.RunID != "" && req.Client.Binary != "" {
			// The stock CLI repeats a request whose answer it did not get.
			created.Run, err = u.tx.Run(cv.RunID)
			return err
		}
		in, err := u.uploadInputs(cv)
		if err != nil {
			return err
		}
		if in.Engine, err = u.terraformFor(r, req.Client); err != nil {
			return err
		}
		if err := u.checkEngine(r, in.Engine); err != nil {
			return err
		}
		if r.Notes, err = u.materials.Override(&in, req.Variables); err != nil {
			return err
		}
		if r.Operation == run.OpTest {
			// Tests keep no state.
			in.Backend = backend.Target{}
		}
		created.Run, r.ConfigVersionID, in.Hostname = r, cv.ID, req.Hostname
		r.CreatorID, r.Attended = c.ID, req.Client.Binary != ""
		if err := u.addRun(r, in, c.Name); err != nil {
			return err
		}
		cv.RunID = r.ID
		return cmp.Or(u.tx.SaveConfigVersion(cv), u.audit(c, "run."+string(r.Operation), "%s", r.ID))
	})
	return created, err
}

// terraformFor returns the workspace's engine or, where it has none yet, the caller's terraform.
func (u *unit) terraformFor(r *run.Run, client engine.Choice) (engine.Choice, error) {
	ws, m := *u.ws, u.materials
	own := &ws.Settings.Engine
	*own = engine.Choice{Binary: cmp.Or(own.Binary, engine.Terraform), Version: cmp.Or(own.Version, client.Version)}
	m.Workspace = &ws
	choice := m.Engine()
	if choice.Binary != engine.Terraform {
		return choice, fault.New(fault.Invalid, "workspace %s runs %s, and a remote %s needs terraform; "+
			"apply a Workspace document with spec.engine.binary: terraform", ws.Name, choice.Binary, r.Operation)
	}
	return choice, nil
}
