package control

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"furrow/internal/core/queue"
	"furrow/internal/core/run"
	"furrow/internal/protocol"
	"furrow/internal/server/store"
)

// turns remembers when this server last gave each project a slot. That only breaks ties,
// so it need not outlive the server, nor agree with other servers.
type turns struct {
	mu     sync.Mutex
	byPool map[string]map[string]time.Time
}

func (t *turns) note(poolID, project string, now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.byPool == nil {
		t.byPool = map[string]map[string]time.Time{}
	}
	if t.byPool[poolID] == nil {
		t.byPool[poolID] = map[string]time.Time{}
	}
	t.byPool[poolID][project] = now
}

// of returns the turns of the projects that have the jobs.
func (t *turns) of(poolID string, jobs []queue.Job) map[string]time.Time {
	t.mu.Lock()
	defer t.mu.Unlock()
	served := map[string]time.Time{}
	for _, j := range jobs {
		served[j.Project] = t.byPool[poolID][j.Project]
	}
	return served
}

// forget drops the turns from before a time.
func (t *turns) forget(before time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, served := range t.byPool {
		maps.DeleteFunc(served, func(_ string, at time.Time) bool { return at.Before(before) })
	}
}

// lockCheck locks the scheduled check that a worker should have, and counts it against its limits. It may find none.
func lockCheck(tx *store.Tx, poolID, worker string, now time.Time) (*store.Job, error) {
	filter := store.CheckFilter{Pool: poolID, Worker: worker, AnyWorkerBy: now.Add(-queue.Affinity)}
	for {
		check, err := optional(tx.LockOldestCheck(filter))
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

// lockFairest locks the job, other than a scheduled check, that a worker should have. It may find none.
func (s *Service) lockFairest(tx *store.Tx, poolID string, req protocol.ClaimRequest) (*store.Job, error) {
	waiting, err := tx.HasWaitingJobs(poolID)
	if err != nil || !waiting {
		return nil, err
	}
	p, err := s.lockQueue(tx, poolID)
	if err != nil {
		return nil, err
	}
	// A worker knows its own slots best. It has room for a check if it has two free, or only one in all.
	p.Free = 2
	if !req.Checks || req.Slots == 1 {
		elsewhere, err := s.freeSlots(tx, poolID, req.Worker)
		if err != nil {
			return nil, err
		}
		p.Free = 1 + elsewhere
	}
	for {
		next, found := p.Next()
		if !found {
			return nil, nil
		}
		job, err := optional(tx.LockQueuedJob(next.ID))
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

// lockQueue reads all of a pool but its free slots, and keeps others from sharing those out meanwhile.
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

// freeSlots counts the idle slots of a pool's live workers, except those that are named.
func (s *Service) freeSlots(tx *store.Tx, poolID string, except ...string) (int, error) {
	workers, err := tx.Workers(poolID, s.LeaseTime)
	if err != nil {
		return 0, fmt.Errorf("read the workers: %w", err)
	}
	free := 0
	for _, w := range workers {
		if w.Live(s.Now()) && w.Protocol >= protocol.WorkerProtocol && !slices.Contains(except, w.Name) {
			free += max(w.Slots-w.Busy, 0)
		}
	}
	return free, nil
}

// preemptPlans has a speculative plan give up its slot, in each full pool where another job starves.
func (s *Service) preemptPlans(ctx context.Context) error {
	s.turns.forget(s.Now().Add(-24 * time.Hour))
	pools, err := glance(ctx, s, (*store.Tx).PoolsAtWork)
	if err != nil {
		return fmt.Errorf("list the pools at work: %w", err)
	}
	for _, poolID := range pools {
		err := s.store.Update(ctx, func(tx *store.Tx) error { return s.preemptIn(tx, poolID) })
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
	p.Free, err = s.freeSlots(tx, poolID)
	if err != nil {
		return err
	}
	plan, found := p.Preempt(s.Now())
	if !found {
		return nil
	}
	s.turns.note(poolID, plan.Project, s.Now())
	return tx.PreemptJob(plan.ID)
}

// workOf classifies the job of a run's phase.
func workOf(r *run.Run, phase run.Phase) queue.Work {
	switch {
	case r.Mode == run.Speculative:
		return queue.Speculative
	case phase == run.PlanPhase, r.Operation == run.OpTest:
		return queue.Plan
	}
	return queue.Apply
}

// whyQueued says why a run has no slot. It returns "" if the run wants none, or is about to get one.
func (s *Service) whyQueued(tx *store.Tx, runID string) (string, error) {
	job, err := optional(tx.QueuedJobOf(runID))
	if err != nil || job == nil || job.Priority == queue.ScheduledCheck {
		return "", err
	}
	var p queue.Pool
	p.Free, err = s.freeSlots(tx, job.Pool)
	if err != nil {
		return "", err
	}
	p.Running, err = tx.RunningJobs(job.Pool)
	if err != nil {
		return "", fmt.Errorf("read the running jobs: %w", err)
	}
	own := p.RunningFor(job.Project)
	switch p.Why(job.InQueue()) {
	case queue.PoolFull:
		return fmt.Sprintf("No worker of its pool has a free slot, and its project has %d in use. "+
			"The next free slot goes to the project that has the fewest.", own), nil
	case queue.LastSlotKept:
		return fmt.Sprintf("Its pool's last free slot is kept for applies and for other projects. "+
			"Its own project has %d in use; it begins when a running job ends.", own), nil
	case queue.NoWait:
	}
	return "", nil
}
