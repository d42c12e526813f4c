package runs

import (
	"context"
	"fmt"

	"furrow/internal/core/access"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/authz"
	"furrow/internal/server/lifecycle"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
	"furrow/internal/server/views"
)

// CreateRun queues a run of an uploaded configuration.
func (s *Service) CreateRun(
	ctx context.Context, c access.Caller, ref authz.Ref, req lifecycle.RunRequest,
) (views.Run, error) {
	return s.startRun(ctx, c, access.Plan, ref, "run.create", lifecycle.UploadRun{RunRequest: req})
}

// CreateQuery queues `terraform query`. Of the request's options it takes only GenerateConfig.
func (s *Service) CreateQuery(
	ctx context.Context, c access.Caller, ref authz.Ref, req lifecycle.RunRequest,
) (views.Run, error) {
	return s.startRun(ctx, c, access.Plan, ref, "run.query", lifecycle.Query{RunRequest: req})
}

// CreateTestRun queues `terraform test` in a module's workspace.
func (s *Service) CreateTestRun(
	ctx context.Context, c access.Caller, ref authz.Ref, req lifecycle.RunRequest, options run.TestOptions,
) (views.Run, error) {
	return s.startRun(ctx, c, access.Write, ref, "run.test", lifecycle.ModuleTest{RunRequest: req, Test: options})
}

// startRun starts a run, and audits it as action. right is the least that any run of the spec's kind needs.
func (s *Service) startRun(
	ctx context.Context, c access.Caller, right access.Right, ref authz.Ref, action string, spec lifecycle.RunSpec,
) (created views.Run, err error) {
	err = lifecycle.Change(ctx, s.Env, c, right, ref, func(wtx *lifecycle.WorkspaceTx) (err error) {
		created.Run, err = wtx.StartRun(lifecycle.ByCaller(c), spec)
		if err != nil {
			return err
		}
		created.Workspace, err = views.WithOrg(wtx.Tx, wtx.Workspace)
		if err != nil {
			return err
		}
		return wtx.Audit(c, action, "%s", created.ID)
	})
	return created, err
}

// ReadRun reads a run.
func (s *Service) ReadRun(ctx context.Context, c access.Caller, id string) (views.Run, error) {
	return views.ReadRun(ctx, s.Env, c, id, func(_ *store.Tx, r views.Run) (views.Run, error) { return r, nil })
}

// NoteFailureRead records that the stock CLI has come to a run's failed apply.
func (s *Service) NoteFailureRead(ctx context.Context, c access.Caller, found views.Run) error {
	return lifecycle.Change(ctx, s.Env, c, access.Read, authz.Ref{ID: found.WorkspaceID},
		func(wtx *lifecycle.WorkspaceTx) error {
			r, err := wtx.Run(found.ID)
			if err != nil {
				return err
			}
			r.NoteFailureRead()
			return nil
		})
}

// DescribeRun reads a run in its native form, with its planned changes.
func (s *Service) DescribeRun(ctx context.Context, c access.Caller, id string) (protocol.Run, error) {
	return views.ReadRun(ctx, s.Env, c, id, func(tx *store.Tx, r views.Run) (described protocol.Run, err error) {
		described = views.DescribeRun(r.Run, r.Workspace.Workspace)
		described.Stages, err = views.StagesWithFindings(tx, r.Run)
		if err != nil {
			return described, err
		}
		described.Affects, err = views.Affected(tx, c, r)
		if err != nil {
			return described, err
		}
		described.WaitsFor, err = views.WhyQueued(s.Env, tx, id)
		if err != nil {
			return described, err
		}
		described.Changes, described.Asides, err = views.ShownChanges(tx, r.Run)
		return described, err
	})
}

// ListRuns reads a page of a workspace's runs in their native form, newest first.
func (s *Service) ListRuns(
	ctx context.Context, c access.Caller, ref authz.Ref, after string,
) (protocol.Page[protocol.Run], error) {
	return authz.ReadWorkspace(ctx, s.Env, c, ref,
		func(tx *store.Tx, ws *workspace.Workspace) (protocol.Page[protocol.Run], error) {
			runs, err := tx.Runs(ws.ID, store.Window{After: after, Limit: usecase.PageSize})
			if err != nil {
				return protocol.Page[protocol.Run]{}, fmt.Errorf("list the runs: %w", err)
			}
			return usecase.Page(runs, func(r *run.Run) string { return r.ID }, nil, func(r *run.Run) (protocol.Run, error) {
				return views.DescribeRun(r, ws), nil
			})
		})
}
