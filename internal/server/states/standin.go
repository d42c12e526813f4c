package states

import (
	"context"

	"furrow/internal/core/access"
	"furrow/internal/core/state"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/authz"
	"furrow/internal/server/store"
)

// CurrentStateForCloudBlock is CurrentStateForCLI, except for a declared workspace whose state is elsewhere. If init
// were refused that state, nobody could plan from a checkout. If it were told that there is none, an apply on the CLI's
// own machine would make everything a second time. So it gets a stand-in, as a version that has the workspace's ID.
//
// This is not for the remote backend, since init would offer to migrate the stand-in from there over the real state.
func (s *Service) CurrentStateForCloudBlock(
	ctx context.Context, c access.Caller, ref authz.Ref,
) (*state.Version, error) {
	return s.currentForCLI(ctx, c, ref, func(tx *store.Tx, ws *workspace.Workspace) (*state.Version, error) {
		if getsStandIn(c, ws) {
			return &state.Version{ID: ws.ID, WorkspaceID: ws.ID, CreatedAt: ws.CreatedAt}, nil
		}
		return requireCurrent(tx, ws)
	})
}

func getsStandIn(c access.Caller, ws *workspace.Workspace) bool {
	return c.Kind != access.KindRun && ws.OnlyPlansError() != nil
}

// standInFile returns store.ErrNotFound unless the ID is that of a stand-in which the caller may know of.
func standInFile(tx *store.Tx, c access.Caller, id string) ([]byte, authz.Disclosure, error) {
	set, err := outputsInState(tx, c, id)
	if err != nil {
		return nil, authz.Disclosure{}, err
	}
	if set.ws.ID != id || !getsStandIn(c, set.ws) {
		return nil, authz.Disclosure{}, store.ErrNotFound
	}
	shown, given, err := set.show(protocol.OutputQuery{})
	if err != nil {
		return nil, authz.Disclosure{}, err
	}
	file, err := state.StandIn(set.ws.State.Pinned.String(), shown.Outputs)
	return file, given, err
}
