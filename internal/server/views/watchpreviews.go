package views

import (
	"context"
	"fmt"

	"furrow/internal/core/access"
	"furrow/internal/server/authz"
	"furrow/internal/server/store"
)

// watchPreview watches one preview of the organization. A stamp shows nothing of it, so any member may have one.
func (s *Service) watchPreview(ctx context.Context, c access.Caller, subject Subject) (watched, error) {
	return authz.ReadOrg(ctx, s.Env, c, subject.Org, func(_ *store.Tx, orgID string) (watched, error) {
		return watched{subject.PreviewID, func(tx *store.Tx) (string, error) {
			p, err := tx.Preview(subject.PreviewID)
			if err == nil && p.OrgID != orgID {
				err = access.ErrHidden
			}
			if err != nil {
				return "", authz.NameNotFound(err, "preview %q", subject.PreviewID)
			}
			return fmt.Sprint(p.ID, p.Version), nil
		}}, nil
	})
}
