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
	// Events are for the Notifications that want them.
	Events []notify.Event
	// Checked are the checks that have ended, and BlindSpots counts the audits that a replay has failed.
	Checked    []workspace.Check
	BlindSpots int
}

// Advance carries out decisions until the workspace rests or is removed.
// It calls start for each run that it decides on. start must give the run its inputs, and Add it.
func (rc *Reconciler) Advance(start func(*run.Run) error) error {
	ws := rc.Workspace
	rc.reconsiderRepairs()
	rc.forgetMootFailure()
	if err := rc.watchChecks(); err != nil {
		return err
	}
	rc.stopRepairsAfterScript()
	rc.noteDestroyBegun()
	if err := rc.redoEarlyPlan(); err != nil {
		return err
	}
	for range maxSteps * (len(rc.Runs) + 1) {
		rc.abandonExpiredCheck()
		rc.dropMootRequest()
		next := Decide(rc.Snapshot, rc.Now)
		if next.Action == Rest {
			rc.rest(next)
			return nil
		}
		if err := rc.act(next, start); err != nil || ws.Removed {
			return err
		}
	}
	return fmt.Errorf("reconciling %s does not come to rest", ws.ID)
}

func (rc *Reconciler) decider() decider {
	return decider{Snapshot: rc.Snapshot, ws: rc.Workspace, now: rc.Now}
}

// rest records the status in which the workspace waits for its next event.
func (rc *Reconciler) rest(next Decision) {
	ws, before := rc.Workspace, rc.Workspace.Status
	ws.Status = next.Status
	ws.Current = next.Current
	ws.DueAt = next.Due
	ws.Stale = false
	ws.Desired = cmp.Or(rc.Fingerprint, ws.Desired)
	ws.UpstreamValuesHash = rc.UpstreamValuesHash
	if rc.Blocker == nil && (!ws.Spec.Declared() || rc.decider().converged()) {
		ws.FormerGuard = nil
		ws.LeftUpload = false
	}
	if r := rc.decider().writer(); r != nil {
		ws.CurrentRunID = r.ID
	}
	if next.Status.Reason == workspace.ReasonApplied && next.Current {
		ws.Uses = ws.Spec.Upstreams()
	}
	if next.Status.Phase == workspace.NeedsApproval && next.Status.Message != before.Message {
		if r := rc.decider().writer(); r.Managed() {
			rc.emitEvent(notify.ApprovalNeeded, r.ID, next.Status.Message, nil)
		}
	}
}

func (rc *Reconciler) act(next Decision, start func(*run.Run) error) error {
	ws, r := rc.Workspace, next.Run
	switch next.Action {
	case Admit:
		if r.NeedsLock() {
			ws.Lock = &workspace.Lock{RunID: r.ID}
		}
		if r.Status == run.Pending {
			r.StateVersionID = ws.State.VersionID
		}
		return r.Admit(rc.Now)
	case Confirm:
		return r.Confirm(next.By, rc.Now)
	case Expire:
		return rc.Expire(r, next.Reason)
	case Start:
		if err := start(r); err != nil {
			return err
		}
		if r.Operation == run.OpCheck {
			return rc.beginPlan(r.ID, next.Why)
		}
		if r.RequestedBy != "" {
			ws.Request.RunID = r.ID
		}
		r.RepairAsked = r.Operation == run.OpRepair && ws.Checks.RepairAsked
		ws.Checks.RepairAsked = false
		ws.Checks.RepairDue = false
	case Reschedule:
		ws.Checks.Cadence = rc.Sync.Cadence()
		ws.Checks.Next = rc.Sync.Next(ws.ID, rc.Now)
	case FailCheck:
		return rc.endCheckWithoutJob(failedCheck("", next.Reason))
	case Replay:
		return ws.Checks.Current.BeginReplay(ident.New("replay"), rc.checkDue())
	case Audit:
		return ws.Checks.Current.BeginAudit(ident.New("replay"))
	case Remove:
		return rc.Remove()
	case Rest:
	}
	return nil
}

// Add gives the workspace a new run, and records in the run what the workspace is like now.
func (rc *Reconciler) Add(r *run.Run, by string) {
	r.ID = ident.New("run")
	r.WorkspaceID = rc.Workspace.ID
	r.Generation = rc.Workspace.Generation
	r.Pool = rc.Workspace.PoolID
	if !r.Managed() {
		r.UpstreamValuesHash = rc.UpstreamValuesHash
	}
	r.AttachRules(rc.Rules)
	r.Begin(by, rc.Now)
	rc.Runs = append(rc.Runs, r)
	if r.Operation != run.OpCheck {
		rc.Workspace.LatestRunID = r.ID
	}
}

// Remove forgets the workspace and ends its open runs. No apply may be running.
func (rc *Reconciler) Remove() error {
	for _, r := range slices.Clone(rc.Runs) {
		if err := rc.Abort(r, Actor); err != nil {
			return err
		}
	}
	rc.Workspace.Checks.InvalidateCheck()
	rc.Workspace.Removed = true
	rc.Workspace.Stale = false
	rc.Workspace.DueAt = time.Time{}
	return nil
}

// close takes an ended run off the workspace.
func (rc *Reconciler) close(r *run.Run) {
	ws := rc.Workspace
	rc.Runs = slices.DeleteFunc(slices.Clone(rc.Runs), func(open *run.Run) bool { return open == r })
	if ws.Lock != nil && ws.Lock.RunID == r.ID && ws.Hold == nil {
		ws.Lock = nil
	}
}

func (rc *Reconciler) emitEvent(event notify.EventType, runID, message string, changes []run.Change) {
	rc.Events = append(rc.Events, notify.Event{
		ID: ident.New("evt"), Type: event, Time: rc.Now.UTC(), Workspace: rc.Workspace.Name,
		RunID: runID, Message: message, Changes: changes,
	})
}
