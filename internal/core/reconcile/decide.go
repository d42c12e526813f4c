// Package reconcile decides what a workspace does next. It has no I/O and no clock: the server
// loads a Snapshot, calls Advance, and commits what changed.
package reconcile

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
)

// Action is the one thing to do next.
type Action int

// The actions. After any but Rest, Decide has more to say.
const (
	Rest Action = iota
	Admit
	Confirm
	Expire
	Start
	// Reschedule works out the next check's time; FailCheck records a check that could not start.
	Reschedule
	FailCheck
	// Replay begins a check that needs no run, and Audit the replay of a trace that a plan has contradicted.
	Replay
	Audit
	Remove
)

// Decision is an action, or the status to rest in.
type Decision struct {
	Action Action
	// Run is the run to admit, confirm or expire, or the one to start.
	Run    *run.Run
	Reason string
	// By is who confirms the run.
	By string
	// Why is why the check to start is a full plan.
	Why *run.Miss

	Status workspace.Status
	// Current says that dependents may run on the published outputs.
	Current bool
	// Due is when to decide again if nothing happens before. Zero means never.
	Due time.Time
}

type decider struct {
	Snapshot
	ws  *workspace.Workspace
	now time.Time
}

// Decide returns the workspace's next action, or its status if there is nothing to do. It changes nothing.
func Decide(s Snapshot, now time.Time) Decision {
	d := decider{Snapshot: s, ws: s.Workspace, now: now}
	if next, ok := d.queue(); ok {
		return next
	}
	var next Decision
	switch writer := d.writer(); {
	case d.ws.Hold != nil:
		next = rest(workspace.Held, workspace.ReasonHeld, "%s", d.ws.HoldAdvice())
	case writer != nil:
		next = d.follow(writer)
	case d.ws.Deletion != nil:
		next = d.destroy()
	case d.ws.StateDamaged():
		next = rest(workspace.Failed, workspace.ReasonDamaged, "%s", d.ws.StateDamageAdvice())
	case d.ws.Spec.Declared():
		next = d.converge()
	default:
		next = d.cliDriven()
	}
	if next.Action != Rest {
		return next
	}
	if d.ws.Restored() && d.ws.Hold == nil && !next.Status.Busy {
		next.Status.Message = d.ws.PauseAdvice()
	}
	next = d.sync(next)
	if next.Action == Rest && !next.Status.Busy {
		next.Status.Message = strings.TrimSpace(next.Status.Message + d.remarks())
	}
	if next.Action == Rest && d.ws.Deletion != nil && DeleteWaits(next.Status) {
		next.Status.Message += "\n" + d.pendingDeleteWarning()
	}
	return next
}

// remarks are what a person should know of a workspace at rest, whatever its phase.
func (d decider) remarks() string {
	var text string
	if d.ws.State.WentBack && d.writer() == nil {
		text += "\nThe state has gone back to an earlier version. `furrow sync " + d.ws.Name + "` shows what it lacks."
	}
	if written := d.ws.WrittenSinceFailure(); written != "" {
		text += "\n" + written
	}
	if len(d.ws.Undeclared) > 0 && d.ws.Spec.Declared() {
		text += "\n" + undeclaredWarning + strings.Join(d.ws.Undeclared, ", ") + ". Check the spelling."
	}
	return text
}

// undeclaredWarning begins the remark on variables that a module does not declare.
const undeclaredWarning = "The module does not declare these variables, so their values are not used: "

func rest(phase workspace.Phase, reason workspace.Reason, format string, args ...any) Decision {
	return Decision{Status: workspace.Status{Phase: phase, Reason: reason, Message: fmt.Sprintf(format, args...)}}
}

func (d Decision) busy(busy bool) Decision {
	d.Status.Busy = busy
	return d
}

func (d decider) start(op run.Operation, mode run.Mode) Decision {
	return Decision{Action: Start, Run: &run.Run{
		Origin: run.FromReconciler, Operation: op, Mode: mode,
		Fingerprint: d.Fingerprint, StateVersionID: d.ws.State.VersionID,
		Options: run.Options{Destroy: op == run.OpTeardown}, NewerCode: d.NewerCode,
		// Applying an empty plan publishes outputs, and records that these inputs are reached.
		AllowEmptyApply: op == run.OpDeploy || op == run.OpTeardown,
	}}
}

// writer returns the run that speaks for the workspace: the lock's owner, or else the next in line.
func (d decider) writer() *run.Run {
	i := slices.IndexFunc(d.Runs, func(r *run.Run) bool { return d.ws.Lock != nil && d.ws.Lock.RunID == r.ID })
	if i < 0 {
		i = slices.IndexFunc(d.Runs, func(r *run.Run) bool { return r.NeedsLock() || r.Converges() })
	}
	if i < 0 {
		return nil
	}
	return d.Runs[i]
}

// queue expires the runs that no longer fit, and admits the others in order.
func (d decider) queue() (Decision, bool) {
	for _, r := range d.Runs {
		if reason := d.outdated(r); reason != "" && r.Discardable() {
			return Decision{Action: Expire, Run: r, Reason: reason}, true
		}
	}
	for _, r := range d.Runs {
		lockable := d.ws.Hold == nil && (d.ws.Lock == nil || d.ws.Lock.RunID == r.ID)
		if r.Waiting() && (!r.NeedsLock() || lockable) {
			return Decision{Action: Admit, Run: r}, true
		}
	}
	return Decision{}, false
}

// outdated says why a run may not go on, or "" if it may.
func (d decider) outdated(r *run.Run) string {
	deleting := d.ws.Deletion != nil
	switch {
	case r.Pool != d.ws.PoolID:
		return "The workspace has left the pool that this run was for, or lost its place there."
	case r.Operation == run.OpCheck && r.ID != d.ws.Checks.Current.RunID():
		return "The state changed before this check began."
	case d.ws.Local() && r.Operation != run.OpMigrate:
		return "The workspace has been put in local execution mode."
	case r.Mode == run.Speculative && !r.Converges(), r.Operation == run.OpMigrate:
		return ""
	case deleting && r.Operation != run.OpTeardown:
		return "The workspace is being deleted."
	case !deleting && r.Operation == run.OpTeardown:
		return "The delete was called off."
	case deleting && len(d.Dependents) > 0:
		return "Workspace " + d.Dependents[0].Name + " now depends on this one."
	case d.yieldsToRequest(r):
		return "Superseded: " + d.ws.Request.By + " asked for a new run."
	case r.Generation != d.ws.Generation:
		return "Superseded: the workspace's spec changed after this run began."
	case r.Managed() && r.Fingerprint != d.Fingerprint:
		return "Superseded: the run's inputs changed after it began."
	case r.Operation == run.OpTeardown && r.NewerCode != d.NewerCode:
		return "Superseded: the workspace's code changed after this run began, and may now protect a resource."
	case !r.Managed() && r.UpstreamValuesHash != d.UpstreamValuesHash:
		return "The plan is stale: an output, Secret or variable set that it uses changed after it began. Plan again."
	case r.SubjectToRules() && r.Rules != d.Rules.Digest:
		return "Superseded: a mandatory policy set or run task changed after this run began."
	// A repair that waited for a person's lock must not undo what that person wrote to the state.
	case (r.Status != run.Pending || r.Operation == run.OpRepair) && r.StateVersionID != d.ws.State.VersionID:
		return "The plan is stale: the state changed after it was made. Plan again."
	}
	return ""
}

// follow describes a run under way, and approves its plan if no person needs to.
func (d decider) follow(r *run.Run) Decision {
	phase := workspace.Reconciling
	if d.ws.Deletion != nil {
		phase = workspace.Deleting
	}
	if wait, ok := d.awaitReview(r); ok && r.Confirmable() {
		return wait
	}
	switch {
	case r.Waiting() && d.ws.Lock != nil:
		return d.userLock()
	case r.OpenStage() != nil:
		return d.atStage(phase, r)
	case !r.Confirmable():
		return rest(phase, workspace.ReasonRunning, "Run %s is %s.", r.ID, progress[r.Status]).busy(true)
	case len(r.Gates) > 0:
		return d.gated(r)
	case !r.Managed() || d.needsApproval(r):
		return rest(workspace.NeedsApproval, workspace.ReasonNeedsApproval,
			"%sRun %s has %s. Read it with `furrow logs %[4]s`, then `furrow approve %[4]s` or `furrow discard %[4]s`.",
			d.whyNotReviewed(r), r.ID, r.Counts, d.ws.Name)
	}
	if wait, ok := d.blockedReason(); ok {
		return wait
	}
	return d.confirm(r)
}

var progress = map[run.Status]string{
	run.PlanQueued: "waiting for a worker to plan", run.Planning: "planning",
	run.ApplyQueued: "waiting for a worker to apply", run.Applying: "applying",
}

func (d decider) needsApproval(r *run.Run) bool {
	if r.Operation == run.OpTeardown {
		return r.HasChanges && d.ws.DestroyWaits(d.ws.Deletion.Gated, r.Counts)
	}
	if d.ws.Spec.Approval == workspace.ApproveReviewed && d.approvingReview(r) != nil {
		return false
	}
	return r.HasChanges && d.ws.Spec.Approval.Stops(r.Counts)
}

// gated says why a plan waits whatever the workspace's approval, what it would do, and each way out.
func (d decider) gated(r *run.Run) Decision {
	var reasons strings.Builder
	for _, g := range r.Gates {
		reasons.WriteString(g.Message + " " + g.Remedy + "\n")
	}
	return rest(workspace.NeedsApproval, workspace.Reason(r.Gates[0].Reason),
		"%sRun %s has %s. Read it with `furrow logs %[2]s`. To apply it all the same, run `furrow approve %[2]s`; "+
			"to drop it, `furrow discard %[2]s`.",
		&reasons, r.ID, r.Counts)
}

// waiting is the phase of a workspace that is not yet where it should be, and not at fault.
func (d decider) waiting() workspace.Phase {
	if d.ws.Deletion != nil {
		return workspace.Deleting
	}
	return workspace.Waiting
}

func (d decider) userLock() Decision {
	return rest(d.waiting(), workspace.ReasonLocked,
		"Waiting for %s to unlock the state. If that lock was left behind, use force-unlock.", d.ws.Lock.User)
}

// blockedReason returns why Furrow may not start or approve a run by itself now, if there is a reason.
func (d decider) blockedReason() (Decision, bool) {
	if d.ws.Halted() {
		return rest(d.waiting(), workspace.ReasonPaused, "%s", d.ws.PauseAdvice()), true
	}
	if wait, ok := d.awaitUpstreams(); ok && d.ws.Deletion == nil {
		return wait, true
	}
	if d.Blocker != nil {
		return d.blocked(), true
	}
	return Decision{}, false
}

func (d decider) blocked() Decision {
	switch o := d.Blocker; {
	case o.Busy && d.ws.Deletion == nil:
		return rest(workspace.Reconciling, o.Reason, "%s", o.Message).busy(true)
	case o.Failed:
		return d.failed(o.Reason, "%s", o.Message)
	default:
		return rest(d.waiting(), o.Reason, "%s", o.Message).busy(o.Busy)
	}
}

func (d decider) failed(reason workspace.Reason, format string, args ...any) Decision {
	if d.ws.Deletion != nil {
		return rest(workspace.Deleting, workspace.ReasonDestroyFailed, format, args...)
	}
	return rest(workspace.Failed, reason, format, args...)
}
