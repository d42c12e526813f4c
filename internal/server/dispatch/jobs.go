package dispatch

import (
	"context"
	"errors"
	"fmt"
	"time"

	"furrow/internal/core/run"
	"furrow/internal/protocol"
	"furrow/internal/server/authz"
	"furrow/internal/server/blob"
	"furrow/internal/server/lifecycle"
	"furrow/internal/server/results"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// Start lets a worker begin its job. This is the transaction that starts an apply, so it first
// rechecks the plan against the workspace's state version, spec and inputs.
func (s *Service) Start(ctx context.Context, l Lease) error {
	var outdated bool
	err := s.changeJob(ctx, l.find, s.markStarted, func(wtx *lifecycle.WorkspaceTx, job *store.Job) error {
		// A worker that repeats this request never got the first answer, so it has not begun the job.
		outdated = job.Status == store.JobRevoked
		if outdated {
			return wtx.Tx.DeleteJob(job.ID)
		}
		if job.Status != store.JobClaimed || job.Kind == protocol.JobReplay {
			return nil
		}
		if err := wtx.Reconcile(); err != nil {
			return err
		}
		r := wtx.OpenRun(job.SubjectID)
		outdated = r == nil
		if outdated {
			return nil
		}
		in, err := blob.RunInputs(r.ID).Get(wtx.Tx)
		if err != nil {
			return fmt.Errorf("read the run's inputs: %w", err)
		}
		if moved := wtx.Sources.Moved(in.Backend); moved != nil && r.Operation != run.OpMigrate {
			outdated = true
			return wtx.Expire(r, moved.Message)
		}
		if err := wtx.Begin(r, in.Backend, job.Worker); err != nil {
			return err
		}
		if job.Kind == protocol.JobApply {
			if err := results.AcceptEvidence(wtx, r); err != nil {
				return fmt.Errorf("accept the evidence: %w", err)
			}
		}
		return s.markStarted(wtx.Tx, job)
	})
	if err == nil && outdated {
		return errLeaseLost
	}
	return err
}

func (s *Service) markStarted(tx *store.Tx, job *store.Job) error {
	job.Status = store.JobStarted
	job.ExpiresAt = s.Now().Add(s.LeaseTime)
	return tx.UpdateJob(job)
}

// Heartbeat renews a lease, and waits a while for the job's orders to differ from those seen.
func (s *Service) Heartbeat(ctx context.Context, l Lease, seen protocol.Orders) (orders protocol.Orders, err error) {
	var job *store.Job
	err = s.withJob(ctx, l, func(tx *store.Tx, locked *store.Job) error {
		job = locked
		if job.ExpiresAt.IsZero() {
			return nil
		}
		// Skip the write while more than 90% of the lease is left.
		if now := s.Now(); job.ExpiresAt.Sub(now) < s.LeaseTime*9/10 {
			job.ExpiresAt = now.Add(s.LeaseTime)
			return tx.UpdateJob(job)
		}
		return nil
	})
	if err == nil && job.Status == store.JobLapsed {
		err = s.changeJob(ctx, l.find, s.markStarted, func(wtx *lifecycle.WorkspaceTx, job *store.Job) error {
			if job.Status != store.JobLapsed {
				return nil
			}
			// The worker is back, and will say how the apply ends.
			wtx.Workspace.Hold = nil
			return s.markStarted(wtx.Tx, job)
		})
	}
	if err != nil {
		return orders, err
	}
	err = s.Await(ctx, job.SubjectID, s.LeaseTime/3, func() (bool, error) {
		orders, err = usecase.View(ctx, s.Env, func(tx *store.Tx) (protocol.Orders, error) {
			return readOrders(tx, l, s.Now())
		})
		return orders != seen, err
	})
	return orders, err
}

func readOrders(tx *store.Tx, l Lease, now time.Time) (protocol.Orders, error) {
	job, err := l.find(tx.Job)
	if err != nil || !job.ForRun() {
		return protocol.Orders{}, err
	}
	// Damage is no reason to stop an apply.
	r, err := tx.RunOrPlaceholder(job.SubjectID)
	if err != nil {
		return protocol.Orders{}, fmt.Errorf("read the run: %w", err)
	}
	return protocol.Orders{
		Interrupt: r.CancelRequested || job.Status == store.JobRevoked || job.Preempted,
		Kill:      r.KillDue(now) || job.Preempted,
	}, nil
}

// Download opens one of a job's inputs.
func (s *Service) Download(ctx context.Context, l Lease, name protocol.Artifact) (*blob.Reader, error) {
	content, err := usecase.View(ctx, s.Env, func(tx *store.Tx) (store.Content, error) {
		job, err := l.find(tx.Job)
		if err != nil {
			return store.Content{}, err
		}
		input, err := blob.JobInput(tx, job, name)
		if err != nil {
			return store.Content{}, authz.NameNotFound(err, "input %q", name)
		}
		content, err := tx.BlobContent(input)
		return content, authz.NameNotFound(err, "input %q", name)
	})
	if err != nil {
		return nil, err
	}
	return blob.Open(ctx, s.Env, content)
}

// lapse deals with a job whose lease has run out.
func (s *Service) lapse(ctx context.Context, id string) error {
	expired := func(read func(string) (*store.Job, error)) (*store.Job, error) {
		job, err := usecase.Optional(read(id))
		if err == nil && (job == nil || job.ExpiresAt.IsZero() || job.ExpiresAt.After(s.Now())) {
			return nil, errLeaseLost
		}
		return job, err
	}
	abandoned := run.Result{Outcome: run.Abandoned}
	err := s.changeJob(ctx, expired,
		func(tx *store.Tx, job *store.Job) error { return s.finishFetch(tx, job, abandoned) },
		func(wtx *lifecycle.WorkspaceTx, job *store.Job) error {
			s.Log.Warn(
				"a lease ran out", "workspace", wtx.Workspace.Name, "run", job.SubjectID, "job", job.Kind, "worker",
				job.Worker,
			)
			if job.Kind == protocol.JobReplay {
				// The replay may be what brought its worker down, so it is not repeated. A full plan decides instead.
				return results.FinishJob(wtx, job, run.Result{Outcome: run.Lost})
			}
			if job.Kind == protocol.JobPlan || job.Status == store.JobClaimed {
				return results.FinishJob(wtx, job, abandoned)
			}
			// The runner may still be alive: a second apply would create things twice.
			wtx.Hold(
				wtx.OpenRun(job.SubjectID),
				"Worker "+job.Worker+" went silent during the "+string(job.Kind)+" of "+job.SubjectID+
					". If it comes back, the hold lifts by itself.",
				nil,
			)
			if err := wtx.Tx.AppendNote(job.SubjectID, run.ApplyPhase, wtx.Workspace.HoldAdvice()); err != nil {
				return fmt.Errorf("add a note to the log: %w", err)
			}
			return wtx.Tx.UpdateJob(&store.Job{ID: job.ID, Status: store.JobLapsed})
		})
	if errors.Is(err, errLeaseLost) {
		return nil
	}
	return err
}
