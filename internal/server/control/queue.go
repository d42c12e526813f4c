package control

import (
	"context"
	"slices"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/run"
	"furrow/internal/server/store"
)

// QueuedRun is a run that waits for a worker. Its Position counts the runs that have one, and those ahead of it.
type QueuedRun struct {
	Run
	Position int
}

// RunQueue reads a part of an organization's runs that wait for a worker, in order.
func (s *Service) RunQueue(ctx context.Context, c access.Caller, orgName string, offset, limit int) (Slice[QueuedRun], error) {
	return readOrg(ctx, s, c, orgName, func(tx *store.Tx, orgID string) (found Slice[QueuedRun], err error) {
		capacity, err := tx.Capacity(orgID)
		if err != nil {
			return found, err
		}
		queued, total, err := tx.RunQueue(c, orgID, offset, limit)
		if err != nil {
			return found, err
		}
		runs := make([]*run.Run, len(queued))
		for i, q := range queued {
			if runs[i], err = tx.RunOrPlaceholder(q.RunID); err != nil {
				return found, err
			}
		}
		owned, err := withWorkspaces(tx, runs)
		for i, r := range owned {
			found.Items = append(found.Items, QueuedRun{r, capacity.Running + queued[i].Place})
		}
		found.Total = total
		return found, err
	})
}

// Capacity counts an organization's runs that wait for a worker, and those that have one.
func (s *Service) Capacity(ctx context.Context, c access.Caller, orgName string) (store.Capacity, error) {
	return readOrg(ctx, s, c, orgName, (*store.Tx).Capacity)
}

// AwaitsWorker reports whether a run is queued, and no worker has taken it up.
func (s *Service) AwaitsWorker(ctx context.Context, c access.Caller, id string) (bool, error) {
	return readRun(ctx, s, c, id, func(tx *store.Tx, _ Run) (bool, error) {
		job, err := optional(tx.QueuedJobOf(id))
		return job != nil, err
	})
}

// WhyQueued says why a run has no slot. It returns "" if the run wants none, or is about to get one.
func (s *Service) WhyQueued(ctx context.Context, c access.Caller, id string) (string, error) {
	return readRun(ctx, s, c, id, func(tx *store.Tx, _ Run) (string, error) { return s.whyQueued(tx, id) })
}

// ForceExecute lets a run that waits for its workspace's lock go next, by ending the runs ahead of it.
// It passes no person's lock, no apply and no hold.
func (s *Service) ForceExecute(ctx context.Context, c access.Caller, id string) error {
	found, err := s.ReadRun(ctx, c, id)
	if err != nil {
		return err
	}
	return s.change(ctx, c, access.Admin, Ref{ID: found.WorkspaceID}, func(u *unit) error {
		ws, r := u.ws, u.openRun(id)
		if r == nil || !r.Waiting() {
			return fault.New(fault.Conflict, "%s is not waiting behind another run", id)
		}
		if ws.Hold != nil || ws.Lock != nil && ws.Lock.RunID == "" {
			return ws.LockedError("")
		}
		place := slices.Index(u.Runs, r)
		for i, other := range slices.Clone(u.Runs) {
			if holds := ws.Lock != nil && ws.Lock.RunID == other.ID; other == r || !holds && (i > place || !other.NeedsLock()) {
				continue
			}
			end := u.Abort
			if other.Confirmable() {
				end = u.Discard
			}
			if err := end(other, c.Name); err != nil {
				return err
			}
		}
		return u.audit(c, "run.force-execute", "%s", id)
	})
}
