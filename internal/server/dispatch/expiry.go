package dispatch

import (
	"context"
	"fmt"
	"time"

	"furrow/internal/core/pool"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// forgetEvery is how often workers that are long gone are taken off the registry.
const forgetEvery = time.Hour

// LeaseWatcher is the background work that expires leases. It is not safe for concurrent use.
type LeaseWatcher struct {
	service  *Service
	presence presence
	// forgotAt is when workers were last taken off the registry.
	forgotAt time.Time
}

// NewLeaseWatcher returns a watcher that judges no lease until it has been running for a whole lease time.
func NewLeaseWatcher(s *Service) *LeaseWatcher {
	return &LeaseWatcher{service: s, presence: presence{patience: s.LeaseTime}}
}

// Step expires leases, and now and then forgets workers that are long gone.
func (w *LeaseWatcher) Step(ctx context.Context) error {
	if err := w.service.Store.Ping(ctx); err != nil {
		return fmt.Errorf("reach the database: %w", err)
	}
	if !w.present() {
		return nil
	}
	if err := w.forgetWorkers(ctx); err != nil {
		return fmt.Errorf("forget the workers that are gone: %w", err)
	}
	err := w.service.ExpireLeases(ctx, w.present)
	if err != nil {
		// A database that takes no writes has refused the heartbeats too, so workers get a whole lease once it recovers.
		w.presence.since = time.Now()
	}
	return err
}

func (w *LeaseWatcher) present() bool { return w.presence.answered(time.Now()) }

func (w *LeaseWatcher) forgetWorkers(ctx context.Context) error {
	now := w.service.Now()
	if now.Sub(w.forgotAt) <= forgetEvery {
		return nil
	}
	w.forgotAt = now
	return w.service.Store.Update(ctx, func(tx *store.Tx) error { return tx.ForgetWorkers(now.Add(-pool.Forgotten)) })
}

// ExpireLeases requeues the jobs of silent workers, or holds their workspaces.
// It calls present before each job, since any statement may have waited out an outage.
func (s *Service) ExpireLeases(ctx context.Context, present func() bool) error {
	var jobs []*store.Job
	err := s.Store.Update(ctx, func(tx *store.Tx) (err error) {
		if err := tx.UnparkJobs(s.Now().Add(-usecase.DamageRetry)); err != nil {
			return fmt.Errorf("return the parked jobs: %w", err)
		}
		jobs, err = tx.ExpiredJobs(s.Now())
		if err != nil {
			return fmt.Errorf("list the expired jobs: %w", err)
		}
		return tx.TrimGates(s.Now())
	})
	if err != nil {
		return err
	}
	for _, job := range jobs {
		if !present() {
			return nil
		}
		if err := s.expire(ctx, job); err != nil {
			return err
		}
	}
	return nil
}

// expire ends one lease. If that fails, it postpones the job, so that the job does not block the others.
func (s *Service) expire(ctx context.Context, job *store.Job) error {
	cause := s.lapse(ctx, job.ID)
	if store.IsDamage(cause) {
		cause = s.parkJob(ctx, job, cause)
	}
	if cause == nil {
		return nil
	}
	err := s.Store.Update(ctx, func(tx *store.Tx) error { return tx.PostponeExpiry(job.ID, s.Now().Add(time.Minute)) })
	if err != nil {
		return fmt.Errorf("postpone the expiry of job %s: %w", job.ID, err)
	}
	s.Log.Error("cannot end a lease that has run out; trying again in a minute", "job", job.ID, "error", cause)
	return nil
}
