package policies

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"sync"
	"time"

	"furrow/internal/core/fault"
	"furrow/internal/core/run"
	"furrow/internal/core/stage"
	"furrow/internal/server/authz"
	"furrow/internal/server/blob"
	"furrow/internal/server/lifecycle"
	"furrow/internal/server/notifier"
	"furrow/internal/server/outbox"
	"furrow/internal/server/signed"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// changeTasks locks a run's workspace, and lets fn change the run's tasks. The run may have ended,
// and its workspace be gone, since post-apply tasks come after that.
func (s *Service) changeTasks(ctx context.Context, runID string, fn func(*store.Tx, *run.Run) error) error {
	return s.Store.Update(ctx, func(tx *store.Tx) error {
		r, err := tx.Run(runID)
		if err != nil {
			return fmt.Errorf("read the run: %w", err)
		}
		ws, err := tx.LockWorkspace(r.WorkspaceID)
		if err != nil {
			return fmt.Errorf("lock the workspace: %w", err)
		}
		// The run may have changed before the lock was taken.
		r, err = tx.Run(runID)
		if err != nil {
			return fmt.Errorf("read the run: %w", err)
		}
		if r.Done() {
			if err := fn(tx, r); err != nil {
				return err
			}
			return lifecycle.SaveEndedRun(tx, r)
		}
		return lifecycle.WithRunOf(s.Env, tx, ws, runID, func(wtx *lifecycle.WorkspaceTx) error {
			r := wtx.OpenRun(runID)
			if err := fn(tx, r); err != nil {
				return err
			}
			return lifecycle.StagesChanged(wtx, r)
		})
	})
}

// CallTasksLoop calls run tasks until ctx ends. Calls run side by side, so a slow task delays no other task.
func (s *Service) CallTasksLoop(ctx context.Context) {
	var calls sync.WaitGroup
	defer calls.Wait()
	s.Loop(ctx, store.TopicTasks, func(ctx context.Context) (time.Duration, error) {
		return usecase.PollEvery, s.StartCalls(ctx, &calls)
	})
}

// StartCalls sends the requests of run tasks that are due, and gives up the tasks whose time is over.
func (s *Service) StartCalls(ctx context.Context, calls *sync.WaitGroup) error {
	ids, err := usecase.View(ctx, s.Env, func(tx *store.Tx) ([]string, error) {
		return tx.RunsWithDueTasks(s.Now(), usecase.PageSize)
	})
	if err != nil {
		return fmt.Errorf("find the runs with due tasks: %w", err)
	}
	var errs []error
	for _, id := range ids {
		var due []run.TaskRef
		err := s.changeTasks(ctx, id, func(_ *store.Tx, r *run.Run) error {
			due = r.ServeTasks(s.Now())
			return nil
		})
		if store.IsDamage(err) {
			later := func(tx *store.Tx) error { return tx.SetTaskTimer(id, s.Now().Add(usecase.DamageRetry)) }
			errs = append(errs, s.Store.Update(ctx, later))
			continue
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("start the tasks of run %s: %w", id, err))
			continue
		}
		for _, ref := range due {
			calls.Go(func() { s.callTask(ctx, TaskResultID{RunID: id, TaskRef: ref}) })
		}
	}
	return errors.Join(errs...)
}

// callTask sends one request. If this server dies meanwhile, the call comes due again.
func (s *Service) callTask(ctx context.Context, id TaskResultID) {
	call, failure := usecase.View(ctx, s.Env, func(tx *store.Tx) (taskCall, error) { return s.prepareCall(tx, id) })
	switch {
	case failure == nil:
		failure = s.Notifier.CallTask(ctx, call.url, call.hmacKey, call.request)
	case fault.CodeOf(failure) == "":
		s.Log.Warn("a run task's request could not be made", "run", id.RunID, "error", failure)
		failure = errors.New("the server failed; its log says why")
	}
	// A call that was made must be recorded even during a shutdown, or it would be made twice.
	err := s.changeTasks(context.WithoutCancel(ctx), id.RunID, func(_ *store.Tx, r *run.Run) error {
		r.CalledTask(id.TaskRef, failure, s.Now())
		return nil
	})
	if err != nil {
		s.Log.Error("the call of a run task could not be recorded", "run", id.RunID, "error", err)
	}
}

type taskCall struct {
	url, hmacKey string
	request      notifier.TaskRequest
}

func (s *Service) prepareCall(tx *store.Tx, id TaskResultID) (call taskCall, err error) {
	r, err := tx.Run(id.RunID)
	if err != nil {
		return call, fmt.Errorf("read the run: %w", err)
	}
	task := r.Task(id.TaskRef)
	doc, err := tx.DocumentByID(task.TaskID)
	if err != nil {
		return call, authz.NameNotFound(err, "RunTask %q", task.Name)
	}
	if err := checkTaskLoans(tx, doc); err != nil {
		return call, err
	}
	spec := doc.Spec.RunTask
	call.url, err = outbox.SecretValue(tx, doc.OrgID, spec.URLFrom)
	if err != nil {
		return call, fmt.Errorf("read the task's URL: %w", err)
	}
	call.hmacKey, err = outbox.SecretValue(tx, doc.OrgID, spec.HMACKey)
	if err != nil {
		return call, fmt.Errorf("read the task's HMAC key: %w", err)
	}
	if m := doc.Spec.Managed; m != nil {
		call.hmacKey = m.HMACKey
	}
	ws, err := tx.Workspace(r.WorkspaceID)
	if err != nil {
		return call, fmt.Errorf("read the workspace: %w", err)
	}
	org, err := tx.Organization(ws.OrgID)
	if err != nil {
		return call, fmt.Errorf("read the organization: %w", err)
	}
	in, err := blob.RunInputs(r.ID).Get(tx)
	if err != nil {
		return call, fmt.Errorf("read the run's inputs: %w", err)
	}
	api := s.URL + "/api/v2/task-results/" + id.String()
	app := s.URL + "/app/" + url.PathEscape(org.Name) + "/" + url.PathEscape(ws.Name)
	call.url = cmp.Or(call.url, spec.URL)
	call.request = notifier.TaskRequest{
		Stage:            id.Stage,
		AccessToken:      signed.NewTaskToken(s.Store, id.String()),
		ResultID:         id.String(),
		Enforcement:      task.Enforcement,
		CallbackURL:      api + "/callback",
		ConfigurationURL: api + "/configuration-version",
		ConfigurationID:  stage.Nullable(r.ConfigVersionID),
		RunID:            r.ID,
		RunURL:           app + "/runs/" + r.ID,
		RunCreatedAt:     r.CreatedAt(),
		RunCreatedBy:     r.Timeline[0].By,
		RunMessage:       r.Comment,
		Speculative:      r.Mode == run.Speculative,
		Organization:     org.Name,
		WorkspaceID:      ws.ID,
		Workspace:        ws.Name,
		WorkspaceURL:     app,
	}
	if id.Stage != run.PrePlan {
		call.request.PlanURL = api + "/plan-json"
	}
	if in.Subdir != "." {
		call.request.WorkingDirectory = in.Subdir
	}
	return call, nil
}
