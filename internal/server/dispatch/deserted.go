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

// ReclaimSlots returns the step that ends deserted runs and preempts plans.
func (s *Service) ReclaimSlots() func(context.Context) (time.Duration, error) {
	listening := presence{leaseTime: run.PlanSilence / 2}
	return func(ctx context.Context) (time.Duration, error) {
		// Followers are heard only while the database takes writes.
		err := s.Store.Update(ctx, func(tx *store.Tx) error { return tx.ProbeRuns() })
		if err != nil {
			return reclaimEvery, fmt.Errorf("reach the database: %w", err)
		}
		listening.answered(s.Now())
		return reclaimEvery, errors.Join(s.EndDeserted(ctx, listening.since), s.PreemptPlans(ctx))
	}
}

// EndDeserted ends the runs whose stock CLI has gone. The server has been able to hear it since the given time.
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
		if err := s.endIfDeserted(ctx, candidate, listeningSince, now); usecase.UnlessDamage(err) != nil {
			errs = append(errs, fmt.Errorf("end deserted run %s: %w", candidate.ID, err))
		}
	}
	return errors.Join(errs...)
}

func (s *Service) endIfDeserted(ctx context.Context, silent store.UnfollowedRun, listeningSince, now time.Time) error {
	judge := func(tx *store.Tx, open []*run.Run) (string, error) {
		place := slices.IndexFunc(open, func(r *run.Run) bool { return r.ID == silent.ID })
		if place < 0 {
			return "", nil
		}
		heard, err := tx.FollowedAt(silent.ID)
		if err != nil {
			return "", err
		}
		r := open[place]
		blocks := slices.ContainsFunc(open, func(other *run.Run) bool {
			behind := !r.Waiting() || other.CreatedAt().After(r.CreatedAt())
			return other != r && other.Waiting() && other.NeedsLock() && behind
		})
		return r.Deserted(run.Following{LastHeard: heard, ListeningSince: listeningSince, Blocks: blocks}, now), nil
	}
	// A run may be silent for long and yet go on, so its workspace is locked only once there is a verdict.
	why, err := usecase.View(ctx, s.Env, func(tx *store.Tx) (string, error) {
		open, err := tx.OpenRuns(silent.WorkspaceID)
		if err != nil {
			return "", err
		}
		return judge(tx, open)
	})
	if err != nil || why == "" {
		return err
	}
	return s.Store.Update(ctx, func(tx *store.Tx) error {
		ws, err := tx.LockWorkspace(silent.WorkspaceID)
		if err != nil {
			return err
		}
		return lifecycle.WithLockedWorkspace(s.Env, tx, ws, func(wtx *lifecycle.WorkspaceTx) error {
			why, err := judge(tx, wtx.Runs)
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
