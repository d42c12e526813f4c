package dispatch

import (
	"context"
	"errors"

	"furrow/internal/server/lifecycle"
	"furrow/internal/server/store"
)

// parkJob sets aside a job that damage keeps from being ended. A fetch is dropped: its users find the damage
// themselves.
func (s *Service) parkJob(ctx context.Context, job *store.Job, damage error) error {
	return s.Store.Update(ctx, func(tx *store.Tx) error {
		if job.WorkspaceID == "" {
			return errors.Join(tx.DeleteJob(job.ID), tx.ScheduleSource(job.SubjectID, s.Now()))
		}
		if err := lifecycle.StopForDamage(s.Env, tx, job.WorkspaceID, damage); err != nil {
			return err
		}
		return tx.ParkJob(job.ID, s.Now())
	})
}
