package dispatch

import (
	"context"
	"time"

	"furrow/internal/core/pool"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// presence tells a worker's silence from the server's own absence. A worker could not renew its
// lease while the server was stopped, suspended or without its database, so after such a gap every
// lease gets its whole time again.
type presence struct {
	leaseTime time.Duration
	// last is when the database last answered, and since is when it began to do so without a gap.
	last, since time.Time
}

// answered notes that the database has answered, and reports whether leases may be judged.
func (p *presence) answered(now time.Time) bool {
	// A shorter gap leaves a lease enough time. The wall clock counts a suspended machine's time too.
	if gap := max(now.Sub(p.last), now.Round(0).Sub(p.last)); gap > usecase.PollEvery+p.leaseTime/3 {
		p.since = now
	}
	p.last = now
	return now.Sub(p.since) >= p.leaseTime
}

// WatchLeases returns the step that expires leases, and now and then forgets workers that are long gone.
func (s *Service) WatchLeases() func(context.Context) error {
	p, swept := presence{leaseTime: s.LeaseTime}, time.Time{}
	return func(ctx context.Context) error {
		if err := s.Store.Ping(ctx); err != nil || !p.answered(time.Now()) {
			return err
		}
		if now := s.Now(); now.Sub(swept) > time.Hour {
			swept = now
			if err := s.Store.Update(ctx, func(tx *store.Tx) error {
				return tx.ForgetWorkers(now.Add(-pool.Forgotten))
			}); err != nil {
				return err
			}
		}
		err := s.ExpireLeases(ctx, func() bool { return p.answered(time.Now()) })
		if err != nil {
			// A database that takes no writes has refused the heartbeats too, so workers get a whole lease once it recovers.
			p.since = time.Now()
		}
		return err
	}
}

// ExpireLeases requeues the jobs of silent workers, or holds their workspaces.
// It asks present before each job, since any statement may have waited out an outage.
func (s *Service) ExpireLeases(ctx context.Context, present func() bool) error {
	var jobs []*store.Job
	err := s.Store.Update(ctx, func(tx *store.Tx) (err error) {
		if err := tx.UnparkJobs(s.Now().Add(-usecase.DamageRetry)); err != nil {
			return err
		}
		jobs, err = tx.ExpiredJobs(s.Now())
		if err != nil {
			return err
		}
		return tx.TrimGates(s.Now())
	})
	for _, job := range jobs {
		if err != nil || !present() {
			break
		}
		cause := s.lapse(ctx, job.ID)
		if store.IsDamage(cause) {
			cause = s.parkJob(ctx, job, cause)
		}
		if cause != nil {
			if err = s.Store.Update(ctx, func(tx *store.Tx) error {
				return tx.PostponeExpiry(job.ID, s.Now().Add(time.Minute))
			}); err == nil {
				s.Log.Error("cannot end a lease that has run out; trying again in a minute", "job", job.ID, "error", cause)
			}
		}
	}
	return err
}
