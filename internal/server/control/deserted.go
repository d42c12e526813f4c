package control

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"furrow/internal/core/access"
	"furrow/internal/core/reconcile"
	"furrow/internal/core/run"
	"furrow/internal/server/store"
)

const (
	// followStep is how stale the record of a run's followers may get, so that most polls write nothing.
	followStep = 10 * time.Second
	// reclaimEvery is how often a server looks for runs that should give up their slot or their place.
	reclaimEvery = 5 * time.Second
)

// Follow records that someone who has read a run waits for it, which keeps it from being ended as deserted.
// The record is in the database, since the next request may go to another server.
func (s *Service) Follow(ctx context.Context, r *run.Run) {
	if !r.NeedsCLI() {
		return
	}
	now := s.Now()
	last, err := glance(ctx, s, func(tx *store.Tx) (time.Time, error) { return tx.FollowedAt(r.ID) })
	if err == nil && now.Sub(last) >= followStep {
		err = s.store.Update(ctx, func(tx *store.Tx) error { return tx.NoteFollowed(r.ID, now) })
	}
	// The read itself has worked, and the CLI would exit if it failed.
	if err != nil && ctx.Err() == nil {
		s.Log.Warn("cannot record that a run is followed", "run", r.ID, "error", err)
	}
}

// reclaimSlots returns the step that ends deserted runs and preempts plans.
func (s *Service) reclaimSlots() func(context.Context) (time.Duration, error) {
	listening := presence{leaseTime: run.PlanSilence / 2}
	return func(ctx context.Context) (time.Duration, error) {
		// Followers are heard only while the database takes writes.
		err := s.store.Update(ctx, func(tx *store.Tx) error { return tx.ProbeRuns() })
		if err != nil {
			return reclaimEvery, fmt.Errorf("reach the database: %w", err)
		}
		listening.answered(s.Now())
		return reclaimEvery, errors.Join(s.endDeserted(ctx, listening.since), s.preemptPlans(ctx))
	}
}

// endDeserted ends the runs whose stock CLI has gone. The server has been able to hear it since the given time.
func (s *Service) endDeserted(ctx context.Context, listeningSince time.Time) error {
	now := s.Now()
	silent, err := glance(ctx, s, func(tx *store.Tx) ([]store.UnfollowedRun, error) {
		return tx.UnfollowedRuns(now.Add(-run.PlanSilence))
	})
	if err != nil {
		return fmt.Errorf("list the runs that nobody follows: %w", err)
	}
	var errs []error
	for _, candidate := range silent {
		if err := s.endIfDeserted(ctx, candidate, listeningSince, now); unlessDamage(err) != nil {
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
	why, err := view(ctx, s, func(tx *store.Tx) (string, error) {
		open, err := tx.OpenRuns(silent.WorkspaceID)
		if err != nil {
			return "", err
		}
		return judge(tx, open)
	})
	if err != nil || why == "" {
		return err
	}
	return s.store.Update(ctx, func(tx *store.Tx) error {
		ws, err := tx.LockWorkspace(silent.WorkspaceID)
		if err != nil {
			return err
		}
		return s.with(tx, ws, func(u *unit) error {
			why, err := judge(tx, u.Runs)
			if err != nil || why == "" {
				return err
			}
			if err := u.EndDeserted(u.openRun(silent.ID), why); err != nil {
				return err
			}
			return u.audit(access.Caller{Name: reconcile.Actor}, "run.cancel", "%s, whose CLI had gone", silent.ID)
		})
	})
}
