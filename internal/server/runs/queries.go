package runs

import (
	"cmp"
	"context"

	"furrow/internal/core/access"
	"furrow/internal/core/backend"
	"furrow/internal/core/engine"
	"furrow/internal/core/fault"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/server/authz"
	"furrow/internal/server/lifecycle"
	"furrow/internal/server/views"
)

// CreateQuery queues `terraform query`. Of the request's options it takes only GenerateConfig.
func (s *Service) CreateQuery(
	ctx context.Context, c access.Caller, ref authz.Ref, req lifecycle.RunRequest,
) (views.Run, error) {
	return s.createTerraformRun(ctx, c, access.Plan, ref, req, func(ws *workspace.Workspace) (*run.Run, error) {
		return &run.Run{
			Origin: run.FromAPI, Operation: run.OpQuery, Mode: run.Speculative,
			Options: run.Options{GenerateConfig: req.Options.GenerateConfig},
		}, ws.ModuleError()
	})
}

// createTerraformRun queues a query or a test, which only terraform can ask for. begin returns the run, or why there
// may be none.
func (s *Service) createTerraformRun(ctx context.Context, c access.Caller, right access.Right, ref authz.Ref, req lifecycle.RunRequest,
	begin func(*workspace.Workspace) (*run.Run, error),
) (created views.Run, err error) {
	err = lifecycle.Change(ctx, s.Env, c, right, ref, func(wtx *lifecycle.WorkspaceTx) (err error) {
		created.Workspace, err = views.WithOrg(wtx.Tx, wtx.Workspace)
		if err != nil {
			return err
		}
		r, err := begin(wtx.Workspace)
		if err = cmp.Or(wtx.Workspace.LocalError(), err); err != nil {
			return err
		}
		cv, err := wtx.UploadedConfig(cmp.Or(req.ConfigVersionID, wtx.Workspace.ConfigVersionID))
		if err != nil {
			return err
		}
		if cv.ByCLI && cv.RunID != "" && req.Client.Binary != "" {
			// The stock CLI repeats a request whose answer it did not get.
			created.Run, err = wtx.Tx.Run(cv.RunID)
			return err
		}
		in, err := wtx.UploadInputs(cv)
		if err != nil {
			return err
		}
		in.Engine, err = terraformFor(wtx, r, req.Client)
		if err != nil {
			return err
		}
		if err := wtx.CheckEngine(r, in.Engine); err != nil {
			return err
		}
		r.Notes, err = wtx.Sources.Override(&in, req.Variables)
		if err != nil {
			return err
		}
		if r.Operation == run.OpTest {
			// Tests keep no state.
			in.Backend = backend.Target{}
		}
		created.Run = r
		r.ConfigVersionID = cv.ID
		in.Hostname = req.Hostname
		r.CreatorID = c.ID
		r.Attended = req.Client.Binary != ""
		if err := wtx.AddRun(r, in, c.Name); err != nil {
			return err
		}
		cv.RunID = r.ID
		if err := wtx.Tx.SaveConfigVersion(cv); err != nil {
			return err
		}
		return wtx.Audit(c, "run."+string(r.Operation), "%s", r.ID)
	})
	return created, err
}

// terraformFor returns the workspace's engine or, where it has none yet, the caller's terraform.
func terraformFor(wtx *lifecycle.WorkspaceTx, r *run.Run, client engine.Choice) (engine.Choice, error) {
	ws, m := *wtx.Workspace, wtx.Sources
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
