package lifecycle

import (
	"slices"
	"time"

	"furrow/internal/core/reconcile"
	"furrow/internal/core/workspace"
	"furrow/internal/server/store"
)

// linksOf returns all the links by which a change elsewhere, or a search, finds the workspace.
func linksOf(
	ws *workspace.Workspace, upstreams []reconcile.Neighbour, inputLinks []store.Link, now time.Time,
) []store.Link {
	if ws.Removed {
		return nil
	}
	links := slices.Concat(consumerLinks(ws.Spec), namingLinks(ws), store.StateLinks(ws))
	links = append(links, store.Link{Kind: store.OwnUID, Name: ws.UID})
	if stalled(ws, upstreams, now) {
		links = append(links, store.Link{Kind: store.Stalled})
	}
	links = append(links, inputLinks...)
	if key := ws.WantedPool(); key != "" {
		links = append(links, store.Link{Kind: store.ToPool, Name: key})
	}
	for _, name := range ws.Upstreams() {
		links = append(links, store.Link{Kind: store.ToWorkspace, Name: name})
	}
	return links
}

// linkTo returns the link that the workspace's dependents have to it.
func linkTo(ws *workspace.Workspace) store.Link {
	return store.Link{Kind: store.ToWorkspace, Name: ws.Name}
}

// stalled reports whether the workspace needs a person although its phase alone would not say so.
func stalled(ws *workspace.Workspace, upstreams []reconcile.Neighbour, now time.Time) bool {
	status := ws.Status
	lacksUpstream := slices.ContainsFunc(upstreams, func(up reconcile.Neighbour) bool {
		return up.Missing || up.Deleting
	})
	// A pause is somebody's wish, and an upstream that is stuck is listed itself.
	waits := status.Phase == workspace.Waiting && !status.Busy && status.Reason != workspace.ReasonPaused &&
		(status.Reason != workspace.ReasonWaitingForUpstream || lacksUpstream)
	return waits || status.SourceError != "" || ws.Checks.Awaited.Overdue(now)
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

// namingLinks lets a workspace be found by its former names, and by the apply sets that keep it.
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
