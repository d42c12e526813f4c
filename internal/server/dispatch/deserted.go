package dispatch

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"furrow/internal/core/access"
	"furrow/internal/core/reconcile"
	"furrow/internal/core/run"
	"furrow/internal/server/lifecycle"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// reclaimEvery is how often a server looks for runs that should give up their slot or their place.
const reclaimEvery = 5 * time.Second

// SlotReclaimer is the background work that ends deserted runs and preempts plans. It is not safe for concurrent use.
type SlotReclaimer struct {
	service  *Service
	presence presence
}

// NewSlotReclaimer returns a reclaimer that has not yet heard from any CLI.
func NewSlotReclaimer(s *Service) *SlotReclaimer {
	return &SlotReclaimer{service: s, presence: presence{patience: run.PlanSilence / 2}}
}

// Step reclaims what it can, and returns how long to pause before the next step.
func (r *SlotReclaimer) Step(ctx context.Context) (time.Duration, error) {
	s := r.service
	// A CLI's polls are recorded only while the database takes writes.
	if err := s.Store.Update(ctx, (*store.Tx).ProbeRuns); err != nil {
		return reclaimEvery, fmt.Errorf("reach the database: %w", err)
	}
	r.presence.answered(s.Now())
	return reclaimEvery, errors.Join(s.EndDeserted(ctx, r.presence.since), s.PreemptPlans(ctx))
}

// EndDeserted ends the runs whose stock CLI has gone. The server has been able to hear CLIs since the given time.
func (s *Service) EndDeserted(ctx context.Context, listeningSince time.Time) error {
	now := s.Now()
	silent, err := usecase.ReadCommitted(ctx, s.Env, func(tx *store.Tx) ([]store.UnfollowedRun, error) {
		return tx.UnfollowedRuns(now.Add(-run.PlanSilence))
	})
	if err != nil {
		return fmt.Errorf("list the runs that nobody follows: %w", err)
	}
	var errs []error
	for _, candidate := range silent {
		err := s.endIfDeserted(ctx, candidate, listeningSince, now)
		if usecase.UnlessDamage(err) != nil {
			errs = append(errs, fmt.Errorf("end deserted run %s: %w", candidate.ID, err))
		}
	}
	return errors.Join(errs...)
}

func (s *Service) endIfDeserted(ctx context.Context, silent store.UnfollowedRun, listeningSince, now time.Time) error {
	// A run may be silent for long and yet go on, so its workspace is locked only once there is a verdict.
	why, err := usecase.View(ctx, s.Env, func(tx *store.Tx) (string, error) {
		open, err := tx.OpenRuns(silent.WorkspaceID)
		if err != nil {
			return "", fmt.Errorf("read the open runs: %w", err)
		}
		return whyDeserted(tx, silent.ID, open, listeningSince, now)
	})
	if err != nil || why == "" {
		return err
	}
	return s.Store.Update(ctx, func(tx *store.Tx) error {
		ws, err := tx.LockWorkspace(silent.WorkspaceID)
		if err != nil {
			return fmt.Errorf("lock the workspace: %w", err)
		}
		return lifecycle.WithLockedWorkspace(s.Env, tx, ws, func(wtx *lifecycle.WorkspaceTx) error {
			why, err := whyDeserted(tx, silent.ID, wtx.Runs, listeningSince, now)
			if err != nil || why == "" {
				return err
			}
			if err := wtx.EndDeserted(wtx.OpenRun(silent.ID), why); err != nil {
				return err
			}
			return wtx.Audit(access.Caller{Name: reconcile.Actor}, "run.cancel", "%s, whose CLI had gone", silent.ID)
		})
	})
}

// whyDeserted says why a run counts as deserted, or returns "" if it does not. The open runs are those of its
// workspace.
func whyDeserted(tx *store.Tx, runID string, open []*run.Run, listeningSince, now time.Time) (string, error) {
	place := slices.IndexFunc(open, func(r *run.Run) bool { return r.ID == runID })
	if place < 0 {
		return "", nil
	}
	heard, err := tx.FollowedAt(runID)
	if err != nil {
		return "", fmt.Errorf("read when the run was last followed: %w", err)
	}
	r := open[place]
	blocks := slices.ContainsFunc(open, func(other *run.Run) bool {
		behind := !r.Waiting() || other.CreatedAt().After(r.CreatedAt())
		return other != r && other.Waiting() && other.NeedsLock() && behind
	})
	return r.Deserted(run.Following{LastHeard: heard, ListeningSince: listeningSince, Blocks: blocks}, now), nil
}
