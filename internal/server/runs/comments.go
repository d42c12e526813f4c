package runs

import (
	"context"
	"fmt"

	"furrow/internal/core/access"
	"furrow/internal/core/run"
	"furrow/internal/server/authz"
	"furrow/internal/server/lifecycle"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
	"furrow/internal/server/views"
)

// Comment adds a comment to a run. It returns the run, with the new comment last.
func (s *Service) Comment(ctx context.Context, c access.Caller, id, body string) (r *run.Run, err error) {
	found, err := s.ReadRun(ctx, c, id)
	if err != nil {
		return nil, err
	}
	err = lifecycle.Change(ctx, s.Env, c, access.Plan, authz.Ref{ID: found.WorkspaceID},
		func(wtx *lifecycle.WorkspaceTx) error {
			r, err = wtx.Run(id)
			if err != nil {
				return authz.NameNotFound(err, "run %q", id)
			}
			if err := r.AddComment(body, c.Name, wtx.Now); err != nil {
				return err
			}
			return wtx.Audit(c, "run.comment", "%s", id)
		})
	return r, err
}

// UserIDs returns, by name, the IDs of the users who acted on the runs. The caller must have been allowed to read the
// runs. Workers, teams and deleted users have an empty ID.
func (s *Service) UserIDs(ctx context.Context, runs ...views.Run) (map[string]string, error) {
	return usecase.View(ctx, s.Env, func(tx *store.Tx) (map[string]string, error) {
		ids := map[string]string{}
		for _, r := range runs {
			for _, name := range r.People() {
				if _, known := ids[name]; known {
					continue
				}
				user, err := usecase.Optional(tx.UserByName(name))
				if err != nil {
					return nil, fmt.Errorf("look up a user: %w", err)
				}
				ids[name] = user.ID
			}
		}
		return ids, nil
	})
}
