package reconcile

import (
	"slices"
	"strings"
	"time"

	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
)

// recheckStateOwners is how often a reader that waits looks again. An edit far upstream can close a cycle, and
// nothing tells the reader of that.
const recheckStateOwners = time.Minute

// StateOwner is a workspace whose state this one reads. Nobody declared that, so it only decides when a run starts.
// It has no name, because those who may read this workspace may not be allowed to know it.
type StateOwner struct {
	ID string
	// Address is that of the data source which reads the state.
	Address string
	// WillChange says that its state is about to change, and Busy that this needs nobody's help.
	WillChange, Busy bool
	// InCycle says that it waits for this workspace, directly or not, and so cannot go first.
	InCycle bool
	// CreatedAt is when it arrived, and AppliedAt when its last attempt ended, if that went well.
	CreatedAt, AppliedAt time.Time
}

// AsStateOwner returns what a workspace that reads the state of ws, at the address, may know of ws.
func AsStateOwner(ws *workspace.Workspace, address string) StateOwner {
	owner := StateOwner{
		ID: ws.ID, Address: address, WillChange: ws.StateWillChange(), Busy: AsNeighbour(ws).Busy, CreatedAt: ws.CreatedAt,
	}
	if last := ws.LastAttempt; last != nil && last.Ending == workspace.EndedWell && ws.Spec.Policy != workspace.Observe {
		owner.AppliedAt = last.At
	}
	return owner
}

// NeedsStateOwners reports whether StateOwners can bear on the next decisions: only while a run for the spec is owed.
func (s Snapshot) NeedsStateOwners() bool {
	ws := s.Workspace
	return ws.Spec.Declared() && ws.Deletion == nil &&
		(ws.Request.Open() || !decider{Snapshot: s, ws: ws}.converged())
}

// goesFirst reports whether the workspace's plan must wait for the owner. A person's request, like a workspace that
// only observes, waits only for what will settle by itself.
func (d decider) goesFirst(owner StateOwner) bool {
	patient := !d.ws.Request.Open() && d.ws.Spec.Policy != workspace.Observe
	return owner.WillChange && !owner.InCycle && (owner.Busy || patient)
}

// awaitStateOwners returns the wait for the workspaces whose state this one reads, if one of them must go first.
func (d decider) awaitStateOwners() (Decision, bool) {
	var awaited *StateOwner
	for _, owner := range d.StateOwners {
		if d.goesFirst(owner) && (awaited == nil || owner.Busy && !awaited.Busy) {
			awaited = &owner
		}
	}
	if awaited == nil {
		return Decision{}, false
	}
	wait := rest(workspace.Waiting, workspace.ReasonWaitingForUpstream, "%s", waitingForOwner(awaited.Address))
	if !awaited.Busy {
		wait.Status.Message += " It has a change that is not applied, and needs somebody's attention. " +
			"To plan now, with that state as it is, run `furrow run " + d.ws.Name + "`."
	}
	wait.Due = d.now.Add(recheckStateOwners).Truncate(time.Millisecond)
	return wait.busy(awaited.Busy), true
}

func waitingForOwner(address string) string {
	return "Waiting for the workspace whose state " + address + " reads."
}

// NameStateOwner puts into a status message the name of the owner that it waits for, if that is the one at the address.
func NameStateOwner(message, address, name string) string {
	named := "Waiting for workspace " + name + ", whose state " + address + " reads."
	return strings.Replace(message, waitingForOwner(address), named, 1)
}

// redoEarlyPlan drops the last plan, or its failure, if that plan is what revealed an owner which should have gone
// first. Each owner can cause this once, so an owner that is always changing cannot starve its readers.
func (rc *Reconciler) redoEarlyPlan() error {
	ws := rc.Workspace
	plan := ws.RemoteStates.Plan
	planning := slices.ContainsFunc(rc.Runs, func(r *run.Run) bool {
		return r.Converges() && (!r.Reached(run.Planning) || r.Status == run.PlanQueued || r.Status == run.Planning)
	})
	if plan == nil || planning || !rc.NeedsStateOwners() {
		return nil
	}
	early := slices.IndexFunc(rc.StateOwners, func(owner StateOwner) bool {
		revealed := !slices.Contains(ws.RemoteStates.Ordered, owner.ID) && !owner.CreatedAt.After(plan.Ended)
		return revealed && (rc.decider().goesFirst(owner) || owner.AppliedAt.After(plan.Began) && !owner.InCycle)
	})
	ws.RemoteStates.Ordered = nil
	for _, owner := range rc.StateOwners {
		ws.RemoteStates.Ordered = append(ws.RemoteStates.Ordered, owner.ID)
	}
	if early < 0 {
		return nil
	}
	if last := ws.LastAttempt; plan.Failed && last != nil && last.RunID == plan.RunID {
		ws.LastAttempt = nil
		if ws.Failure != nil && ws.Failure.RunID == plan.RunID {
			ws.Failure = nil
		}
	}
	for _, r := range slices.Clone(rc.Runs) {
		if r.ID == plan.RunID && r.Discardable() && !r.Reached(run.Confirmed) {
			return rc.Expire(r, "Superseded: "+rc.StateOwners[early].Address+
				" reads the state of a workspace that had yet to apply its own change.")
		}
	}
	return nil
}
