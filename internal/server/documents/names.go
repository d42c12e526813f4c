package documents

import (
	"furrow/internal/core/access"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/authz"
	"furrow/internal/server/inputs"
	"furrow/internal/server/store"
)

// RequireNew returns an error unless the caller may make the workspace, in its project and by its name.
//
// Specs name their upstreams, and those that may read their state, whether or not these exist. Whoever
// takes such a name would choose that workspace's inputs or get its state, so they must have those already.
func (b *Batch) RequireNew(ws *workspace.Workspace) error {
	if err := authz.RequireProject(b.Tx, b.caller, b.OrgID, ws.ProjectID); err != nil ||
		b.caller.Can(access.Write, b.orgScope()) {
		return err
	}
	for _, kind := range []store.LinkKind{store.ToWorkspace, store.ToConsumer} {
		naming, err := b.Tx.Dependents(b.OrgID, store.Link{Kind: kind, Name: ws.Name})
		if err != nil {
			return err
		}
		for _, other := range naming {
			// One that has borrowed the outputs knows an impostor.
			_, borrowed := other.ProjectScopedRefs[inputs.Use{Kind: protocol.KindWorkspace, Name: ws.Name}.Key()]
			if !b.caller.Can(access.Write, other.Scope()) && (kind == store.ToConsumer || !borrowed) {
				return b.takenByHidden(protocol.KindWorkspace, ws.Name)
			}
		}
	}
	return nil
}
