package account

import (
	"context"

	"furrow/internal/core/access"
	"furrow/internal/protocol"
	"furrow/internal/server/authz"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// Audit reads a page of an organization's audit log, newest first. With no organization it reads the whole server's.
func (s *Organizations) Audit(
	ctx context.Context, c access.Caller, orgName string, q protocol.AuditQuery,
) (protocol.Page[access.Event], error) {
	return usecase.View(ctx, s.Env, func(tx *store.Tx) (none protocol.Page[access.Event], err error) {
		var org access.Organization
		if orgName == "" {
			err = c.Require(access.SiteAdmin, access.Scope{})
		} else {
			org, err = authz.OrgFor(tx, c, access.ReadAudit, orgName)
		}
		if err != nil {
			return none, err
		}
		events, err := tx.Events(store.EventFilter{
			OrgID:  org.ID,
			Actor:  q.Actor,
			Action: q.Action,
			Target: q.Target,
			Since:  q.Since,
			Until:  q.Until,
			After:  q.After,
		}, usecase.PageSize)
		if err != nil {
			return none, err
		}
		id := func(e *access.Event) string { return e.ID }
		return usecase.Page(events, id, nil, func(e *access.Event) (access.Event, error) { return *e, nil })
	})
}
