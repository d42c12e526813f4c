package dispatch

import (
	"context"
	"fmt"
	"slices"
	"time"

	"furrow/internal/core/queue"
	"furrow/internal/protocol"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
	"furrow/internal/server/views"
)

// lockCheck locks the scheduled check that a worker should have, and counts it against its limits. It may return nil.
func lockCheck(tx *store.Tx, poolID, worker string, now time.Time) (*store.Job, error) {
	filter := store.CheckFilter{Pool: poolID, Worker: worker, AnyWorkerBy: now.Add(-queue.Affinity)}
	for {
		check, err := usecase.Optional(tx.LockOldestCheck(filter))
		if err != nil || !check.Limited {
			return check.Job, err
		}
		limits, err := tx.LockCheckLimits(now.Add(-queue.RatePeriod))
		if err != nil {
			return nil, fmt.Errorf("read the check limits: %w", err)
		}
		filter.ExceptProfiles = queue.Exhausted(limits)
		var own []string
		if len(filter.ExceptProfiles) > 0 {
			own, err = tx.LimitingProfiles(check.ID)
		}
		if err != nil {
			return nil, fmt.Errorf("read a check's limits: %w", err)
		}
		if !slices.ContainsFunc(own, func(id string) bool { return slices.Contains(filter.ExceptProfiles, id) }) {
			return check.Job, tx.CountCheck(check.ID, now)
		}
	}
}

// lockFairest locks the job, other than a scheduled check, that a worker should have. It may return nil.
func (s *Service) lockFairest(tx *store.Tx, poolID string, req protocol.ClaimRequest) (*store.Job, error) {
	waiting, err := tx.HasWaitingJobs(poolID)
	if err != nil || !waiting {
		return nil, err
	}
	p, err := s.lockQueue(tx, poolID)
	if err != nil {
		return nil, err
	}
	// A worker knows its own slots best. It asks for checks if it has two free slots, or has only one slot in all.
	p.Free = 2
	if !req.Checks || req.Slots == 1 {
		elsewhere, err := views.FreeSlots(s.Env, tx, poolID, req.Worker)
		if err != nil {
			return nil, fmt.Errorf("count the free slots: %w", err)
		}
		p.Free = 1 + elsewhere
	}
	for {
		next, found := p.Next()
		if !found {
			return nil, nil
		}
		job, err := usecase.Optional(tx.LockQueuedJob(next.ID))
		if err != nil {
			return nil, fmt.Errorf("lock job %s: %w", next.ID, err)
		}
		if job != nil {
			s.turns.note(poolID, job.Project, s.Now())
			return job, nil
		}
		p.Waiting = slices.DeleteFunc(p.Waiting, func(j queue.Job) bool { return j.ID == next.ID })
	}
}

// lockQueue locks a pool's queue, so that no other server hands out its slots meanwhile, and reads its jobs.
// The caller counts the free slots.
func (s *Service) lockQueue(tx *store.Tx, poolID string) (p queue.Pool, err error) {
	if err := tx.LockQueue(poolID); err != nil {
		return p, fmt.Errorf("lock the queue: %w", err)
	}
	p.Waiting, err = tx.WaitingJobs(poolID)
	if err != nil {
		return p, fmt.Errorf("read the waiting jobs: %w", err)
	}
	p.Running, err = tx.RunningJobs(poolID)
	if err != nil {
		return p, fmt.Errorf("read the running jobs: %w", err)
	}
	p.Served = s.turns.of(poolID, p.Waiting)
	return p, nil
}

// PreemptPlans has a speculative plan give up its slot, in each full pool where another job starves.
func (s *Service) PreemptPlans(ctx context.Context) error {
	s.turns.forget(s.Now().Add(-24 * time.Hour))
	pools, err := usecase.ReadCommitted(ctx, s.Env, (*store.Tx).PoolsAtWork)
	if err != nil {
		return fmt.Errorf("list the pools at work: %w", err)
	}
	for _, poolID := range pools {
		err := s.Store.Update(ctx, func(tx *store.Tx) error { return s.preemptIn(tx, poolID) })
		if err != nil {
			return fmt.Errorf("preempt a plan: %w", err)
		}
	}
	return nil
}

func (s *Service) preemptIn(tx *store.Tx, poolID string) error {
	p, err := s.lockQueue(tx, poolID)
	if err != nil || len(p.Waiting) == 0 {
		return err
	}
	p.Free, err = views.FreeSlots(s.Env, tx, poolID)
	if err != nil {
		return fmt.Errorf("count the free slots: %w", err)
	}
	plan, found := p.Preempt(s.Now())
	if !found {
		return nil
	}
	s.turns.note(poolID, plan.Project, s.Now())
	return tx.PreemptJob(plan.ID)
}
