package control

import (
	"cmp"
	"context"

	"furrow/internal/core/access"
	"furrow/internal/core/state"
	"furrow/internal/core/workspace"
	"furrow/internal/server/store"
)

// Instances lists the resource instances in a workspace's hosted state.
func (s *Service) Instances(ctx context.Context, c access.Caller, ref Ref) ([]state.Instance, error) {
	raw, err := read(ctx, s, c, ref, func(tx *store.Tx, ws *workspace.Workspace) ([]byte, error) {
		raw, err := optional(tx.Blob(stateBlob(ws.State.VersionID)))
		return raw, cmp.Or(checkHosted(ws), err)
	})
	if err != nil || raw == nil {
		return nil, err
	}
	return state.Instances(raw)
}
