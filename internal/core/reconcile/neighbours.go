package reconcile

import (
	"slices"

	"furrow/internal/core/shortlist"
	"furrow/internal/core/workspace"
)

// Neighbour is what one workspace may know of another.
type Neighbour struct {
	Name      string
	Missing   bool
	Deleting  bool
	Current   bool
	Busy      bool
	BlockedBy string
	// WentBack says that its outputs are those of a state which has gone back.
	WentBack bool
	// OtherProject says that this workspace's readers may be unable to look at the neighbour, or to change it.
	OtherProject bool
}

// AsNeighbour returns what others may know of ws. When this changes, they must be reconciled.
func AsNeighbour(ws *workspace.Workspace) Neighbour {
	return Neighbour{
		Name: ws.Name, Missing: ws.Removed, Deleting: ws.Deletion != nil, BlockedBy: ws.Status.BlockedBy,
		Current: ws.Current && !ws.Stale && !ws.Removed, Busy: ws.Status.Busy || ws.Stale, WentBack: ws.State.WentBack,
	}
}

// Propagation is what a workspace's change means to its neighbours.
type Propagation struct {
	// Invalidate makes everything downstream stale at once, which is what lets the far corner of a
	// diamond wait for both its sides and run once.
	Invalidate bool
	// Wake makes due the dependents that are waiting, and the upstreams that are being deleted.
	Wake bool
}

// PropagationOf compares what others knew of a workspace with what it is now.
func PropagationOf(before, now Neighbour, outputsChanged bool) Propagation {
	return Propagation{Invalidate: outputsChanged || before.Current && !now.Current, Wake: before != now}
}

// awaitUpstreams returns the wait for the upstreams that are not current, if there are any.
func (d decider) awaitUpstreams() (Decision, bool) {
	var names []string
	var stuck *Neighbour
	busy := false
	for _, up := range d.Upstreams {
		if up.Current || !d.needsCurrent(up) {
			continue
		}
		names = append(names, up.Name)
		// An upstream that is being deleted waits for this workspace, not the other way round.
		if up.Busy && !up.Deleting && !up.Missing {
			busy = true
		} else if stuck == nil {
			stuck = &up
		}
	}
	if len(names) == 0 {
		return Decision{}, false
	}
	if busy {
		wait := rest(workspace.Waiting, workspace.ReasonWaitingForUpstream, "Waiting for %s.", listWorkspaces(names))
		return wait.busy(true), true
	}
	root := stuck.Name
	why := "which is not ready. See `furrow get workspace " + stuck.Name + "`."
	switch {
	case stuck.Missing:
		why = "which does not exist. Declare it."
	case stuck.Deleting:
		why = "which is being deleted. Delete this one too, or remove the dependency."
	case stuck.OtherProject:
		why = "which is not ready. It is in another project, whose team can see why."
	case stuck.BlockedBy != "":
		root = stuck.BlockedBy
		why = "which waits for " + stuck.BlockedBy + "."
	}
	wait := rest(workspace.Waiting, workspace.ReasonWaitingForUpstream, "Waiting for workspace %s, %s", stuck.Name, why)
	wait.Status.BlockedBy = root
	return wait, true
}

func (d decider) awaitDependents() Decision {
	var staying, leaving []string
	remedy := "Delete that too, or remove the dependency."
	for _, n := range d.Dependents {
		if n.Deleting {
			leaving = append(leaving, n.Name)
		} else {
			staying = append(staying, n.Name)
		}
		if n.OtherProject && !n.Deleting {
			remedy = "Its team, or an admin of the organization, can delete it or remove the dependency; " +
				"`furrow graph` shows such an admin which it is."
		}
	}
	wait := rest(workspace.Deleting, workspace.ReasonWaitingForDependents, "Waiting for %s to be deleted first.",
		listWorkspaces(leaving))
	if len(staying) > 0 {
		wait = rest(workspace.Deleting, workspace.ReasonBlockedByDependent,
			"Blocked: still used by %s. %s", listWorkspaces(staying), remedy)
	}
	wait.Status.BlockedBy = append(staying, leaving...)[0]
	return wait.busy(slices.ContainsFunc(d.Dependents, func(n Neighbour) bool { return n.Busy }))
}

func listWorkspaces(names []string) string {
	const most = 5
	if len(names) == 1 {
		return "workspace " + names[0]
	}
	return "workspaces " + shortlist.Join(names, most)
}
