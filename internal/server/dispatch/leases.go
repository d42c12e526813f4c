package dispatch

import (
	"context"
	"crypto/subtle"
	"errors"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/ident"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/lifecycle"
	"furrow/internal/server/store"
)

// Lease is a worker's claim to a job.
type Lease struct {
	Caller        access.Caller
	JobID, Secret string
}

var errLeaseLost = fault.New(fault.LeaseLost, "the job has ended, or has been given to another worker")

// find reads the job with read, which may lock it, and checks the lease.
func (l Lease) find(read func(id string) (*store.Job, error)) (*store.Job, error) {
	if err := l.Caller.Require(access.Work, access.Scope{}); err != nil {
		return nil, err
	}
	job, err := read(l.JobID)
	if errors.Is(err, store.ErrNotFound) ||
		err == nil && subtle.ConstantTimeCompare([]byte(job.LeaseHash), []byte(ident.Hash(l.Secret))) != 1 {
		return nil, errLeaseLost
	}
	return job, err
}

// withJob locks a job, and checks its lease in the transaction that then writes.
func (s *Service) withJob(ctx context.Context, l Lease, fn func(*store.Tx, *store.Job) error) error {
	return s.Store.Update(ctx, func(tx *store.Tx) error {
		job, err := l.find(tx.LockJob)
		if err != nil {
			return err
		}
		return fn(tx, job)
	})
}

// changeJob is withJob for a change that may concern the job's workspace. A fetch has no workspace,
// and goes to onFetch.
func (s *Service) changeJob(ctx context.Context, find func(read func(string) (*store.Job, error)) (*store.Job, error),
	onFetch func(*store.Tx, *store.Job) error, onRun func(*lifecycle.WorkspaceTx, *store.Job) error,
) error {
	return s.Store.Update(ctx, func(tx *store.Tx) error {
		var ws *workspace.Workspace
		job, err := find(func(id string) (job *store.Job, err error) {
			job, ws, err = tx.LockJobAndWorkspace(id)
			return job, err
		})
		if err != nil {
			return err
		}
		if job.Kind == protocol.JobFetch {
			return onFetch(tx, job)
		}
		change := func(wtx *lifecycle.WorkspaceTx) error { return onRun(wtx, job) }
		return lifecycle.WithRunOf(s.Env, tx, ws, job.SubjectID, change)
	})
}
