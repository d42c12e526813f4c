package runs

import (
	"context"
	"fmt"

	"furrow/internal/core/access"
	"furrow/internal/core/queue"
	"furrow/internal/core/run"
	"furrow/internal/server/authz"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
	"furrow/internal/server/views"
)

// QueuedRun is a run that waits for a worker. Its Position counts the running runs, and the queued runs ahead of it.
type QueuedRun struct {
	views.Run
	Position int
}

// RunQueue reads a part of an organization's runs that wait for a worker, in order.
func (s *Service) RunQueue(
	ctx context.Context, c access.Caller, orgName string, offset, limit int,
) (usecase.Slice[QueuedRun], error) {
	return authz.ReadOrg(ctx, s.Env, c, orgName, func(tx *store.Tx, orgID string) (usecase.Slice[QueuedRun], error) {
		return readQueue(tx, c, orgID, offset, limit)
	})
}

func readQueue(
	tx *store.Tx, c access.Caller, orgID string, offset, limit int,
) (found usecase.Slice[QueuedRun], err error) {
	capacity, err := tx.Capacity(orgID)
	if err != nil {
		return found, fmt.Errorf("count the running runs: %w", err)
	}
	queued, total, err := tx.RunQueue(c.Readable(orgID), offset, limit)
	if err != nil {
		return found, fmt.Errorf("read the queue: %w", err)
	}
	runs := make([]*run.Run, len(queued))
	for i, q := range queued {
		runs[i], err = tx.RunOrPlaceholder(q.RunID)
		if err != nil {
			return found, fmt.Errorf("read run %s: %w", q.RunID, err)
		}
	}
	owned, err := views.WithWorkspaces(tx, runs)
	if err != nil {
		return found, err
	}
	for i, r := range owned {
		found.Items = append(found.Items, QueuedRun{Run: r, Position: capacity.Running + queued[i].Place})
	}
	found.Total = total
	return found, nil
}

// Capacity counts an organization's queued runs and its running runs.
func (s *Service) Capacity(ctx context.Context, c access.Caller, orgName string) (queue.Capacity, error) {
	return authz.ReadOrg(ctx, s.Env, c, orgName, (*store.Tx).Capacity)
}

// AwaitsWorker reports whether a run is queued, and no worker has taken it up.
func (s *Service) AwaitsWorker(ctx context.Context, c access.Caller, id string) (bool, error) {
	return views.ReadRun(ctx, s.Env, c, id, func(tx *store.Tx, _ views.Run) (bool, error) {
		job, err := usecase.Optional(tx.QueuedJobOf(id))
		return job != nil, err
	})
}

// WhyQueued says why a run has no slot. It returns "" if the run wants none, or is about to get one.
func (s *Service) WhyQueued(ctx context.Context, c access.Caller, id string) (string, error) {
	return views.ReadRun(ctx, s.Env, c, id, func(tx *store.Tx, _ views.Run) (string, error) {
		return views.WhyQueued(s.Env, tx, id)
	})
}
