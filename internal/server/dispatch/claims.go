package dispatch

import (
	"context"
	"errors"
	"fmt"
	"time"

	"furrow/internal/core/access"
	"furrow/internal/core/ident"
	"furrow/internal/core/queue"
	"furrow/internal/protocol"
	"furrow/internal/server/account"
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
	var wait time.Duration
	if req.Checks {
		wait = usecase.LongPoll
	}
	if req.Protocol < protocol.WorkerProtocol {
		// A refusal would make the worker exit, and it may have an apply to hand in.
		return nil, s.AwaitOn(ctx, nil, wait, func() (bool, error) { return false, nil })
	}
	wake, stop := s.Store.WatchJobs(c.Pool, req.Worker)
	defer stop()
	err = s.AwaitOn(ctx, wake, wait, func() (bool, error) {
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
		// This request may have used up the wake-up for a job, so pass that on to another worker.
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
			// The token may have been revoked during the long poll.
			_, err := tx.PoolToken(c.TokenID)
			if errors.Is(err, store.ErrNotFound) {
				return account.ErrWorkerToken
			}
			if err != nil {
				return fmt.Errorf("read the worker's token: %w", err)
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
	// One wake-up may stand for many jobs, so wake the next worker too. Scheduled checks are too many for that,
	// and can wait for the next poll.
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
