package dispatch

import (
	"context"
	"errors"
	"time"

	"furrow/internal/core/access"
	"furrow/internal/core/ident"
	"furrow/internal/core/queue"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/account"
	"furrow/internal/server/lifecycle"
	"furrow/internal/server/results"
	"furrow/internal/server/signed"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// Claim gives a worker the next job of its pool, waiting a while for one. It returns nil if none came.
func (s *Service) Claim(
	ctx context.Context, c access.Caller, req protocol.ClaimRequest,
) (claimed *protocol.Job, err error) {
	if err := c.Require(access.Work, access.Scope{}); err != nil {
		return nil, err
	}
	if err := s.seeWorker(ctx, c, req); err != nil {
		return nil, err
	}
	var hold time.Duration
	if req.Checks {
		hold = usecase.LongPoll
	}
	if req.Protocol < protocol.WorkerProtocol {
		// A refusal would make the worker exit, and it may have an apply to hand in.
		return nil, s.AwaitOn(ctx, nil, hold, func() (bool, error) { return false, nil })
	}
	wake, stop := s.Store.WatchJobs(c.Pool, req.Worker)
	defer stop()
	err = s.AwaitOn(ctx, wake, hold, func() (bool, error) {
		for {
			var flaw error
			claimed, flaw, err = s.claimNext(ctx, c, req)
			if flaw == nil || err != nil {
				return claimed != nil, err
			}
			s.failUndescribed(ctx, Lease{Caller: c, JobID: claimed.ID, Secret: claimed.Lease}, flaw)
		}
	})
	if err != nil {
		// This request may have used up a wake-up.
		s.Store.WakeNextWorker(c.Pool)
	}
	return claimed, err
}

// claimNext commits its claim even if the job has a flaw that keeps it from being described.
// Otherwise that job would stay at the head of the queue, and fail every claim.
func (s *Service) claimNext(
	ctx context.Context, c access.Caller, req protocol.ClaimRequest,
) (claimed *protocol.Job, flaw, err error) {
	select {
	case s.claiming <- struct{}{}:
		defer func() { <-s.claiming }()
	case <-ctx.Done():
		return nil, nil, ctx.Err()
	}
	lease := ident.NewSecret("lease")
	var priority queue.Priority
	err = s.Store.Update(ctx, func(tx *store.Tx) error {
		job, err := s.leaseNext(tx, c.Pool, req, ident.Hash(lease))
		claimed = nil
		flaw = nil
		if err != nil || job == nil {
			return err
		}
		revocable := c.Kind == access.KindWorker && c.TokenID != ""
		if revocable {
			tx.ExpectPoolToken(c.TokenID)
		}
		claimed = &protocol.Job{ID: job.ID, Kind: job.Kind, Lease: lease, LeaseTime: s.LeaseTime}
		priority = job.Priority
		flaw = s.describeJob(tx, job, claimed)
		if revocable {
			// The token may have been revoked while its request was held.
			if _, err := tx.PoolToken(c.TokenID); errors.Is(err, store.ErrNotFound) {
				return account.ErrWorkerToken
			} else if err != nil {
				return err
			}
		}
		if job.Kind == protocol.JobReplay {
			// A replay changes nothing, so it may be handed out twice.
			return tx.AsyncCommit()
		}
		return nil
	})
	if err != nil {
		return nil, nil, err
	}
	// One wake-up may stand for many jobs. Scheduled checks are too many to be worth this, and can wait for a poll.
	if claimed != nil && priority != queue.ScheduledCheck {
		s.Store.WakeNextWorker(c.Pool)
	}
	return claimed, flaw, nil
}

// leaseNext gives a worker the job that the rules of the queue choose. It returns nil if they choose none.
func (s *Service) leaseNext(tx *store.Tx, poolID string, req protocol.ClaimRequest, hash string) (*store.Job, error) {
	now := s.Now()
	var job *store.Job
	var err error
	if req.Checks {
		// Most jobs are checks, and this finds none while anything else waits.
		job, err = lockCheck(tx, poolID, req.Worker, now)
	}
	if err == nil && job == nil {
		job, err = s.lockFairest(tx, poolID, req)
	}
	if err != nil || job == nil {
		return nil, err
	}
	job.Status = store.JobClaimed
	job.Worker = req.Worker
	job.LeaseHash = hash
	job.ClaimedAt = now
	job.ExpiresAt = now.Add(s.LeaseTime)
	return job, tx.LeaseJob(job)
}

func (s *Service) describeJob(tx *store.Tx, job *store.Job, claimed *protocol.Job) (err error) {
	switch job.Kind {
	case protocol.JobFetch:
		claimed.Fetch, err = s.describeFetch(tx, job)
	case protocol.JobReplay:
		claimed.Check = true
		claimed.Replay, err = describeReplay(tx, job)
	default:
		claimed.Run, claimed.Check, err = describeRunJob(tx, job)
		if err == nil {
			claimed.Run.Token = signed.NewRunToken(s.Store, job.ID, job.LeaseHash)
			claimed.Run.Hostnames = s.Hostnames
		}
	}
	return err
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
	s.Log.Warn("a job cannot be described, and was not handed out", "job", l.JobID, "error", errors.Join(flaw, err))
}
