package lifecycle

import (
	"slices"

	"furrow/internal/core/reconcile"
	"furrow/internal/core/workspace"
	"furrow/internal/server/store"
)

// stalledLinks files the workspace among those that need a person, if its phase alone would not.
func (wtx *WorkspaceTx) stalledLinks() []store.Link {
	status := wtx.Workspace.Status
	lacksUpstream := slices.ContainsFunc(wtx.Upstreams, func(up reconcile.Neighbour) bool {
		return up.Missing || up.Deleting
	})
	// A pause is somebody's wish, and an upstream that is stuck is listed itself.
	waits := status.Phase == workspace.Waiting && !status.Busy && status.Reason != workspace.ReasonPaused &&
		(status.Reason != workspace.ReasonWaitingForUpstream || lacksUpstream)
	if waits || status.SourceError != "" || wtx.Workspace.Checks.Awaited.Overdue(wtx.Now) {
		return []store.Link{{Kind: store.Stalled}}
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

// namingLinks lets a workspace be found by its former names, and by the sets that keep it.
func namingLinks(ws *workspace.Workspace) (links []store.Link) {
	if ws.Naming.First != "" {
		links = append(links, store.Link{Kind: store.ToFirstName, Name: ws.Naming.First})
	}
	for _, name := range ws.Naming.Former {
		links = append(links, store.Link{Kind: store.ToFormerName, Name: name})
	}
	for _, set := range ws.KeptBy {
		links = append(links, store.Link{Kind: store.ToKeeper, Name: set})
	}
	return links
}
