package runs

import (
	"context"
	"time"

	"furrow/internal/core/access"
	"furrow/internal/core/run"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
	"furrow/internal/server/views"
)

// followStep is how stale the record of a run's followers may get, so that most polls write nothing.
const followStep = 10 * time.Second

// Follow records that someone still waits for a run, so that the run is not ended as deserted.
// The record is in the database, since the next request may go to another server.
func (s *Service) Follow(ctx context.Context, r *run.Run) {
	if !r.NeedsCLI() {
		return
	}
	now := s.Now()
	last, err := usecase.ReadCommitted(ctx, s.Env, func(tx *store.Tx) (time.Time, error) { return tx.FollowedAt(r.ID) })
	if err == nil && now.Sub(last) >= followStep {
		err = s.Store.Update(ctx, func(tx *store.Tx) error { return tx.NoteFollowed(r.ID, now) })
	}
	// The read itself has worked, and the CLI would exit if it failed.
	if err != nil && ctx.Err() == nil {
		s.Log.Warn("cannot record that a run is followed", "run", r.ID, "error", err)
	}
}

// AwaitStart reads a run. It is a long poll, which ends once the run has reached a worker or has ended.
func (s *Service) AwaitStart(ctx context.Context, c access.Caller, id string) (found views.Run, err error) {
	err = s.Await(ctx, id, usecase.LongPoll, func() (done bool, err error) {
		found, err = s.ReadRun(ctx, c, id)
		return err == nil && !found.Discardable(), err
	})
	return found, err
}
