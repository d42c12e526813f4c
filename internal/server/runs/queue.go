package runs

import (
	"context"
	"fmt"
	"slices"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/run"
	"furrow/internal/server/authz"
	"furrow/internal/server/lifecycle"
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
	queued, total, err := tx.RunQueue(c, orgID, offset, limit)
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
func (s *Service) Capacity(ctx context.Context, c access.Caller, orgName string) (store.Capacity, error) {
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

// ForceExecute lets a run that waits for its workspace's lock go next, by ending the runs ahead of it.
// It is refused if a person has the lock, if an apply is under way, or if the workspace is held.
func (s *Service) ForceExecute(ctx context.Context, c access.Caller, id string) error {
	found, err := s.ReadRun(ctx, c, id)
	if err != nil {
		return err
	}
	return lifecycle.Change(ctx, s.Env, c, access.Admin, authz.Ref{ID: found.WorkspaceID},
		func(wtx *lifecycle.WorkspaceTx) error {
			ws, r := wtx.Workspace, wtx.OpenRun(id)
			if r == nil || !r.Waiting() {
				return fault.New(fault.Conflict, "%s is not waiting behind another run", id)
			}
			if ws.Hold != nil || ws.Lock != nil && ws.Lock.RunID == "" {
				return ws.LockedError("")
			}
			place := slices.Index(wtx.Runs, r)
			for i, other := range slices.Clone(wtx.Runs) {
				ownsLock := ws.Lock != nil && ws.Lock.RunID == other.ID
				ahead := i < place && other.NeedsLock()
				if other == r || !ownsLock && !ahead {
					continue
				}
				end := wtx.Abort
				if other.Confirmable() {
					end = wtx.Discard
				}
				if err := end(other, c.Name); err != nil {
					return err
				}
			}
			return wtx.Audit(c, "run.force-execute", "%s", id)
		})
}
