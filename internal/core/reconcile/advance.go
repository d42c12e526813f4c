package reconcile

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"furrow/internal/core/ident"
	"furrow/internal/core/notify"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
)

// Actor is the name under which Furrow's own steps appear in a run's timeline.
const Actor = "furrow"

// maxSteps is far more than the decisions that can follow from one event, for each open run.
const maxSteps = 20

// Reconciler changes one workspace and its runs, in memory, and notes what the server must do about it.
type Reconciler struct {
	Snapshot
	Now time.Time
	// Report is set before a run is finished.
	Report Report
	// Started are the runs that Advance began. They need their inputs.
	Started []*run.Run
	Events  []notify.Event
	// Checked are the checks that have ended, and BlindSpots counts the audits that a replay has failed.
	Checked    []workspace.Check
	BlindSpots int
}

// Advance carries out decisions until the workspace rests or is removed.
func (k *Reconciler) Advance() error {
	ws := k.Workspace
	k.reconsiderRepairs()
	k.forgetMootFailure()
	if err := k.watchChecks(); err != nil {
		return err
	}
	k.stopRepairsAfterScript()
	k.noteDestroyBegun()
	for range maxSteps * (len(k.Runs) + 1) {
		k.abandonExpiredCheck()
		next := Decide(k.Snapshot, k.Now)
		if next.Action == Rest {
			k.rest(next)
			return nil
		}
		if err := k.act(next); err != nil || ws.Removed {
			return err
		}
	}
	return fmt.Errorf("reconciling %s does not come to rest", ws.ID)
}

func (k *Reconciler) rest(next Decision) {
	ws, before := k.Workspace, k.Workspace.Status
	ws.Status = next.Status
	ws.Current = next.Current
	ws.DueAt = next.Due
	ws.Stale = false
	ws.Desired = cmp.Or(k.Fingerprint, ws.Desired)
	ws.UpstreamValuesHash = k.UpstreamValuesHash
	if k.Blocker == nil && (!ws.Spec.Declared() || (decider{Snapshot: k.Snapshot, ws: ws}).converged()) {
		ws.FormerGuard = nil
	}
	if r := (decider{Snapshot: k.Snapshot, ws: ws}).writer(); r != nil {
		ws.CurrentRunID = r.ID
	}
	if next.Status.Reason == workspace.ReasonApplied && next.Current {
		ws.Uses = ws.Spec.Upstreams()
	}
	if next.Status.Phase == workspace.NeedsApproval && next.Status.Message != before.Message {
		if r := (decider{Snapshot: k.Snapshot, ws: ws}).writer(); r.Managed() {
			k.emitEvent(notify.ApprovalNeeded, r.ID, next.Status.Message, nil)
		}
	}
}

func (k *Reconciler) act(next Decision) error {
	ws, r := k.Workspace, next.Run
	switch next.Action {
	case Admit:
		if r.NeedsLock() {
			ws.Lock = &workspace.Lock{RunID: r.ID}
		}
		if r.Status == run.Pending {
			r.StateVersionID = ws.State.VersionID
		}
		return r.Admit(k.Now)
	case Confirm:
		return r.Confirm(Actor, k.Now)
	case Expire:
		return k.Expire(r, next.Reason)
	case Start:
		k.Add(r, Actor)
		k.Started = append(k.Started, r)
		if r.Operation == run.OpCheck {
			return k.beginPlan(r.ID, next.Why)
		}
		r.RepairAsked = r.Operation == run.OpRepair && ws.Checks.RepairAsked
		ws.Checks.RepairAsked = false
		ws.Checks.RepairDue = false
	case Reschedule:
		ws.Checks.Cadence = k.Sync.Cadence()
		ws.Checks.Next = k.Sync.Next(ws.ID, k.Now)
	case FailCheck:
		return k.endCheckWithoutJob(failedCheck("", next.Reason))
	case Replay:
		return ws.Checks.Current.BeginReplay(ident.New("replay"), k.checkDue())
	case Audit:
		return ws.Checks.Current.BeginAudit(ident.New("replay"))
	case Remove:
		return k.Remove()
	case Rest:
	}
	return nil
}

// Add gives the workspace a new run.
func (k *Reconciler) Add(r *run.Run, by string) {
	r.ID = ident.New("run")
	r.Pool = k.Workspace.PoolID
	r.AttachRules(k.Rules)
	r.Begin(by, k.Now)
	k.Runs = append(k.Runs, r)
	if r.Operation != run.OpCheck {
		k.Workspace.LatestRunID = r.ID
	}
}

// Expire ends a run that no longer fits the workspace. That is not held against its inputs.
func (k *Reconciler) Expire(r *run.Run, reason string) error {
	if err := r.Expire(reason, k.Now); err != nil {
		return err
	}
	k.close(r)
	return nil
}

// Remove forgets the workspace and ends its open runs. No apply may be running.
func (k *Reconciler) Remove() error {
	for _, r := range slices.Clone(k.Runs) {
		if err := k.Abort(r, Actor); err != nil {
			return err
		}
	}
	k.Workspace.Checks.InvalidateCheck()
	k.Workspace.Removed = true
	k.Workspace.Stale = false
	k.Workspace.DueAt = time.Time{}
	return nil
}

// close takes an ended run off the workspace.
func (k *Reconciler) close(r *run.Run) {
	ws := k.Workspace
	k.Runs = slices.DeleteFunc(slices.Clone(k.Runs), func(open *run.Run) bool { return open == r })
	if ws.Lock != nil && ws.Lock.RunID == r.ID && ws.Hold == nil {
		ws.Lock = nil
	}
}

func (k *Reconciler) emitEvent(event notify.EventType, runID, message string, changes []run.Change) {
	k.Events = append(k.Events, notify.Event{
		ID: ident.New("evt"), Type: event, Time: k.Now.UTC(), Workspace: k.Workspace.Name,
		RunID: runID, Message: message, Changes: changes,
	})
}
