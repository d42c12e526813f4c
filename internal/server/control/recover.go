package control

import (
	"context"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/store"
)

// Recovery says why a workspace is held, and which planned changes its state does not show as made.
func (s *Service) Recovery(ctx context.Context, c access.Caller, ref Ref) (protocol.Recovery, error) {
	return read(ctx, s, c, ref, func(tx *store.Tx, ws *workspace.Workspace) (protocol.Recovery, error) {
		if ws.Hold == nil {
			return protocol.Recovery{}, fault.New(fault.Conflict, "workspace %s is not held", ws.Name)
		}
		suspects, err := suspects(tx, ws)
		return protocol.Recovery{RunID: ws.Hold.RunID, Reason: ws.Hold.Reason, Since: ws.Hold.Since, Suspects: suspects, Imports: importFile(suspects)}, err
	})
}

// release lifts a hold. The held run's lease is revoked, so state that comes later cannot become current.
func (u *unit) release(by string) error {
	if u.ws.Hold != nil {
		if err := u.tx.RevokeJob(u.ws.Hold.RunID); err != nil {
			return err
		}
	}
	return u.Release(by)
}
