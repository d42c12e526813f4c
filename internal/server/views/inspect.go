package views

import (
	"context"

	"furrow/internal/core/access"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/authz"
	"furrow/internal/server/inputs"
	"furrow/internal/server/store"
)

// Overview is a workspace with what a reader wants beside it, from one snapshot.
type Overview struct {
	Workspace
	// Shown is its status as the native API gives it.
	Shown *protocol.WorkspaceStatus
	// Sync is the spec's, or else a profile's.
	Sync           *workspace.Sync
	Runs, Versions int
}

// Overview reads a workspace.
func (s *Service) Overview(ctx context.Context, c access.Caller, ref authz.Ref) (Overview, error) {
	return authz.ReadListed(ctx, s.Env, c, ref, func(tx *store.Tx, ws *workspace.Workspace) (o Overview, err error) {
		o.Workspace, err = WithOrg(tx, ws)
		if err != nil {
			return o, err
		}
		described, err := DescribeWorkspace(s.Env, tx, ws)
		if err != nil {
			return o, err
		}
		o.Shown = described.Status
		o.Sync, err = inputs.LoadSync(tx, ws)
		if store.IsDamage(err) {
			o.Shown.Phase = workspace.Failed
			o.Shown.Reason = workspace.ReasonDamaged
			o.Shown.Message = workspace.DamageMessage(err)
		} else if err != nil {
			return o, err
		}
		o.Runs, err = tx.CountRuns(ws.ID)
		if err == nil {
			o.Versions, err = tx.CountStateVersions(ws.ID)
		}
		return o, err
	})
}
