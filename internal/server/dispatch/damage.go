package dispatch

import (
	"context"
	"errors"
	"fmt"

	"furrow/internal/core/fault"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/lifecycle"
	"furrow/internal/server/results"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// parkJob sets aside a job that damage keeps from being ended. A fetch is dropped instead, since the
// workspaces that use its source will find the damage themselves.
func (s *Service) parkJob(ctx context.Context, job *store.Job, damage error) error {
	return s.Store.Update(ctx, func(tx *store.Tx) error {
		if job.WorkspaceID == "" {
			if err := tx.DeleteJob(job.ID); err != nil {
				return fmt.Errorf("drop the fetch: %w", err)
			}
			return tx.ScheduleSource(job.SubjectID, s.Now())
		}
		if err := lifecycle.StopForDamage(s.Env, tx, job.WorkspaceID, damage); err != nil {
			return fmt.Errorf("stop the workspace: %w", err)
		}
		return tx.ParkJob(job.ID, s.Now())
	})
}

// parkClaimed parks a job that no worker was given.
func (s *Service) parkClaimed(ctx context.Context, l Lease, damage error) error {
	job, err := usecase.View(ctx, s.Env, func(tx *store.Tx) (*store.Job, error) { return l.find(tx.Job) })
	if err != nil {
		return err
	}
	return s.parkJob(ctx, job, damage)
}

// failUndescribed ends a claimed job that no worker can be told about. If even that fails, the job
// stays claimed, and so out of the way, until its lease lapses.
func (s *Service) failUndescribed(ctx context.Context, l Lease, flaw error) {
	res := run.Result{Outcome: run.Failed, Message: "The server cannot read what this job needs; its log says why."}
	// A refusal is the user's to mend, and no trouble of the server's.
	refused := fault.Is(flaw, fault.Conflict)
	if refused {
		res.Message = fault.Message(flaw)
	}
	if damage, ok := errors.AsType[*store.DamageError](flaw); ok {
		res.Message = workspace.DamageMessage(damage)
	}
	err := s.changeJob(ctx, l.find,
		func(tx *store.Tx, job *store.Job) error { return s.finishFetch(tx, job, res) },
		func(wtx *lifecycle.WorkspaceTx, job *store.Job) error {
			if job.Kind == protocol.JobReplay {
				return results.FinishJob(wtx, job, res)
			}
			r := wtx.OpenRun(job.SubjectID)
			if r == nil {
				return wtx.Tx.DeleteJob(job.ID)
			}
			if err := r.Start(job.Worker, wtx.Now); err != nil {
				return err
			}
			return wtx.Finish(r, res, nil)
		})
	if store.IsDamage(err) {
		err = s.parkClaimed(ctx, l, err)
	}
	if refused && err == nil {
		return
	}
	s.Log.Warn("a job cannot be described, and was not handed out", "job", l.JobID, "error", errors.Join(flaw, err))
}
