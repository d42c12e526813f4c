package control

import (
	"furrow/internal/core/access"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/store"
)

// requireNew returns an error unless the caller may make the workspace, in its project and by its name.
//
// Specs name their upstreams, and those that may read their state, whether or not these exist. Whoever
// takes such a name would choose that workspace's inputs or get its state, so they must have those already.
func (b *batch) requireNew(ws *workspace.Workspace) error {
	if err := requireProject(b.tx, b.caller, b.orgID, ws.ProjectID); err != nil || b.caller.Can(access.Write, b.orgScope()) {
		return err
	}
	for _, kind := range []store.LinkKind{store.ToWorkspace, store.ToConsumer} {
		naming, err := b.tx.Users(b.orgID, store.Link{Kind: kind, Name: ws.Name})
		if err != nil {
			return err
		}
		for _, other := range naming {
			// One that has borrowed the outputs knows an impostor.
			_, borrowed := other.Borrowed[use{kind: protocol.KindWorkspace, name: ws.Name}.key()]
			if !b.caller.Can(access.Write, other.Scope()) && (kind == store.ToConsumer || !borrowed) {
				return b.takenByHidden(protocol.KindWorkspace, ws.Name)
			}
		}
	}
	return nil
}

// consumerLinks has a link for each workspace that a spec shares its state with by name.
func consumerLinks(spec workspace.Spec) (links []store.Link) {
	if spec.ShareState != nil {
		for _, name := range spec.ShareState.Workspaces {
			links = append(links, store.Link{Kind: store.ToConsumer, Name: name})
		}
	}
	return links
}
