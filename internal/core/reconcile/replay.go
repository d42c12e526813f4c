package reconcile

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
)

// check begins a check: a replay if one can stand in for a plan.
func (d decider) check() Decision {
	why := d.whyPlan()
	if why == nil {
		return Decision{Action: Replay}
	}
	next := d.start(run.OpCheck, run.Speculative)
	next.Why = why
	return next
}

func (d decider) whyPlan() *run.Miss {
	current, replay := &d.ws.Checks.Current, &d.ws.Checks.Replay
	switch {
	case current.State == workspace.CheckPlanDue:
		return current.Why
	case current.Requests.Full:
		return &run.Miss{Reason: run.Requested}
	case !d.ws.Spec.UsesGateway():
		return &run.Miss{Reason: run.GatewayOff, Detail: "spec.gateway is false"}
	case replay.Distrusted:
		return &run.Miss{
			Reason: run.Distrusted,
			Detail: "a full plan found drift that a replay did not; `furrow retry " + d.ws.Name + "` allows replays again",
		}
	case replay.Trace == nil && replay.Untraced != nil:
		return replay.Untraced
	case replay.Trace == nil:
		return &run.Miss{Reason: run.NoTrace}
	case replay.Trace.Fingerprint != d.CheckFingerprint:
		return &run.Miss{Reason: run.InputsChanged}
	case replay.SkipCount > 0:
		return &run.Miss{Reason: run.NeverMatches, Detail: replay.LastMiss}
	case d.now.Sub(replay.Trace.At) >= d.FullPlanInterval:
		return &run.Miss{Reason: run.Periodic}
	}
	return nil
}

// WantsTrace reports whether the workspace's checks should leave a trace.
func WantsTrace(ws *workspace.Workspace) bool {
	return ws.Spec.UsesGateway() && !ws.Checks.Replay.Distrusted
}

func (rc *Reconciler) beginPlan(runID string, why *run.Miss) error {
	c := &rc.Workspace.Checks
	c.Replay.RecordPlan()
	return c.Current.BeginPlan(runID, why, rc.CheckFingerprint, rc.checkDue())
}

// recordPlan ends a check that was a full plan, whose trace takes the place of the last.
func (rc *Reconciler) recordPlan(r *run.Run, res run.Result) error {
	c := &rc.Workspace.Checks
	trace := &workspace.Trace{RunID: r.ID, At: r.CreatedAt(), Fingerprint: c.Current.Fingerprint}
	check, err := c.Current.End()
	if err != nil {
		return err
	}
	for _, event := range r.Timeline {
		if event.Status == run.Planning {
			trace.Worker = event.By
			check.Began = cmp.Or(check.Began, event.At)
		}
	}
	outcome := planOutcome(r, res)
	if outcome.failed {
		rc.recordCheck(check, outcome)
		return nil
	}
	trace.ChangesHash = verdictKey(outcome.changes)
	trace.Assertions = outcome.assertions
	if err := rc.compareTraces(c.Replay.Trace, trace, check.Why); err != nil {
		return err
	}
	c.Replay.Trace = trace
	c.Replay.Untraced = res.Miss
	if res.Miss != nil || !WantsTrace(rc.Workspace) {
		c.Replay.Trace = nil
	}
	if res.Miss != nil && check.Why != nil && check.Why.Reason == run.NoTrace {
		check.Why = res.Miss
	}
	rc.recordCheck(check, outcome)
	return nil
}

// compareTraces learns from two plans of the same inputs how far replays can be relied on.
// why is the reason for which the fresh trace's check was a full plan.
func (rc *Reconciler) compareTraces(old, fresh *workspace.Trace, why *run.Miss) error {
	if old == nil || why == nil || old.Fingerprint != fresh.Fingerprint {
		return nil
	}
	c := &rc.Workspace.Checks
	switch why.Reason {
	case run.Periodic, run.Requested:
		sameKind := old.ChangesHash == "" || strings.HasPrefix(old.ChangesHash, verdictPrefix)
		if sameKind && fresh.ChangesHash != "" && fresh.ChangesHash != old.ChangesHash && !c.Replay.Distrusted {
			return c.Current.RequireAudit(old)
		}
	case run.AnswerDiffers, run.ReplayFailed:
		if fresh.ChangesHash == old.ChangesHash && slices.Equal(fresh.Assertions, old.Assertions) {
			c.Replay.RecordFalseMiss(why.Detail)
		} else {
			c.Replay.RecordAgreement()
		}
	}
	return nil
}

// verdictKey is equal for plans that change the same attributes in the same way, and empty for no changes.
func verdictKey(changes []run.Change) string {
	if len(changes) == 0 {
		return ""
	}
	hash := sha256.New()
	for _, c := range changes {
		fmt.Fprintf(hash, "%q %q %q\n", c.Address, c.Action, c.Attributes)
	}
	return fmt.Sprintf("%s%x", verdictPrefix, hash.Sum(nil)[:12])
}

// verdictPrefix names the way in which a key is made. The first release listed the attributes of sets
// differently, so that its key for the same drift is another, and must not be taken for new drift.
const verdictPrefix = "2:"

// Replayed records the result of the awaited replay, which the worker began at the time began.
// changes are those of the plan that left the trace. A replay that matches repeats that plan's verdict.
func (rc *Reconciler) Replayed(res run.Result, changes []run.Change, worker string, began time.Time) error {
	c := &rc.Workspace.Checks
	same := res.Outcome == run.Succeeded && res.Miss == nil
	switch {
	case c.Current.State == workspace.CheckAuditing:
		if same {
			c.Replay.Distrust()
			rc.BlindSpots++
		}
		return c.Current.EndAudit()
	case res.Throttled:
		// A full plan would only ask the same cloud for more.
		outcome := checkOutcome{failed: true, throttled: true, message: "The cloud's API asked for fewer requests."}
		return rc.endReplay(outcome, began)
	case res.Miss != nil:
		return c.Current.Miss(res.Miss, began.UTC())
	case !same:
		why := &run.Miss{Reason: run.ReplayFailed, Detail: cmp.Or(res.Message, "its worker went away")}
		return c.Current.Miss(why, began.UTC())
	}
	trace := *c.Replay.Trace
	trace.Worker = worker
	c.Replay.Trace = &trace
	c.Replay.RecordAgreement()
	return rc.endReplay(checkOutcome{runID: trace.RunID, changes: changes, assertions: trace.Assertions}, began)
}

func (rc *Reconciler) endReplay(outcome checkOutcome, began time.Time) error {
	check, err := rc.Workspace.Checks.Current.End()
	if err != nil {
		return err
	}
	check.Began = began.UTC()
	rc.recordCheck(check, outcome)
	return nil
}
