package runs

import (
	"context"
	"time"

	"furrow/internal/core/run"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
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
