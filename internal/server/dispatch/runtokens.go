package dispatch

import (
	"context"
	"fmt"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/ident"
	"furrow/internal/server/signed"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

var errRunTokenEnded = fault.New(fault.Unauthenticated, "a run's token ends with the run")

// AuthenticateRun returns the run whose engine was given the token. The token works only while a worker has the job.
func (s *Service) AuthenticateRun(ctx context.Context, token string) (access.Caller, error) {
	jobID := signed.RunTokenJob(token)
	if ident.CheckName(jobID) != nil {
		return access.Caller{}, errRunTokenEnded
	}
	return usecase.View(ctx, s.Env, func(tx *store.Tx) (access.Caller, error) {
		job, err := usecase.Optional(tx.Job(jobID))
		if err != nil {
			return access.Caller{}, fmt.Errorf("read the token's job: %w", err)
		}
		running := job != nil && (job.Status == store.JobClaimed || job.Status == store.JobStarted)
		if !running || !signed.VerifyRunToken(s.Store, token, job.LeaseHash) {
			return access.Caller{}, errRunTokenEnded
		}
		ws, err := tx.Workspace(job.WorkspaceID)
		if err != nil {
			return access.Caller{}, fmt.Errorf("read the token's workspace: %w", err)
		}
		return access.Caller{
			Kind:   access.KindRun,
			ID:     job.SubjectID,
			Name:   job.SubjectID,
			Member: []string{ws.OrgID},
			Run:    ws.Scope(),
		}, nil
	})
}
