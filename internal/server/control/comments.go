package control

import (
	"cmp"
	"context"

	"furrow/internal/core/access"
	"furrow/internal/core/run"
	"furrow/internal/server/store"
)

// Comment adds a comment to a run, and returns the run, whose last comment it is.
func (s *Service) Comment(ctx context.Context, c access.Caller, id, body string) (r *run.Run, err error) {
	found, err := s.ReadRun(ctx, c, id)
	if err != nil {
		return nil, err
	}
	err = s.change(ctx, c, access.Plan, Ref{ID: found.WorkspaceID}, func(u *unit) error {
		if r = u.openRun(id); r == nil {
			if r, err = u.tx.Run(id); err != nil {
				return named(err, "run %q", id)
			}
		}
		if err := r.AddComment(body, c.Name, u.Now); err != nil {
			return err
		}
		return cmp.Or(u.tx.SaveRun(r), u.audit(c, "run.comment", "%s", id))
	})
	return r, err
}

// UserIDs returns, by name, the IDs of the users who have had a hand in runs that the caller has read.
// Workers, teams and users who are gone have none.
func (s *Service) UserIDs(ctx context.Context, runs ...Run) (map[string]string, error) {
	return view(ctx, s, func(tx *store.Tx) (map[string]string, error) {
		ids := map[string]string{}
		for _, r := range runs {
			for _, name := range r.People() {
				if _, known := ids[name]; known {
					continue
				}
				user, err := optional(tx.UserByName(name))
				if err != nil {
					return nil, err
				}
				ids[name] = user.ID
			}
		}
		return ids, nil
	})
}
