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
	switch replay := d.ws.Checks.Replay; {
	case replay.Missed != nil:
		return replay.Missed
	case d.ws.Checks.Full:
		return &run.Miss{Reason: run.Requested}
	case !d.ws.Spec.UsesGateway():
		return &run.Miss{Reason: run.GatewayOff, Detail: "spec.gateway is false"}
	case replay.Distrusted:
		return &run.Miss{Reason: run.Distrusted, Detail: "a full plan found drift that a replay did not; `furrow retry " + d.ws.Name + "` allows replays again"}
	case replay.Trace == nil:
		return cmp.Or(replay.Untraced, &run.Miss{Reason: run.NoTrace})
	case replay.Trace.Fingerprint != d.CheckFingerprint:
		return &run.Miss{Reason: run.InputsChanged}
	case replay.Rest > 0:
		return &run.Miss{Reason: run.NeverMatches, Detail: replay.Culprit}
	case d.now.Sub(replay.Trace.At) >= d.FullPlanInterval:
		return &run.Miss{Reason: run.Periodic}
	}
	return nil
}

// WantsTrace reports whether the workspace's checks should leave a trace.
func WantsTrace(ws *workspace.Workspace) bool {
	return ws.Spec.UsesGateway() && !ws.Checks.Replay.Distrusted
}

func (k *Keeper) beginPlan(runID string, why *run.Miss) {
	c := &k.Workspace.Checks
	k.beginCheck(runID)
	c.Open.Why, c.Full = why, false
	c.Replay.Missed, c.Replay.Fingerprint, c.Replay.Rest = nil, k.CheckFingerprint, max(c.Replay.Rest-1, 0)
}

// recordPlan ends a check that was a full plan, whose trace takes the place of the last.
func (k *Keeper) recordPlan(r *run.Run, res run.Result) {
	c := &k.Workspace.Checks
	worker := ""
	for _, event := range r.Timeline {
		if event.Status == run.Planning {
			worker, c.Open.Began = event.By, cmp.Or(c.Open.Began, event.At)
		}
	}
	if res.Outcome == run.Succeeded {
		replay := &c.Replay
		trace := &workspace.Trace{RunID: r.ID, At: r.CreatedAt(), Fingerprint: replay.Fingerprint, Verdict: verdictKey(res.Plan.Changes), Worker: worker}
		trace.Assertions = res.Assertions
		if old := replay.Trace; old != nil && old.Fingerprint == trace.Fingerprint {
			k.compare(old, trace)
		}
		if replay.Trace, replay.Untraced = trace, res.Miss; res.Miss != nil || !WantsTrace(k.Workspace) {
			replay.Trace = nil
		}
		if res.Miss != nil && c.Open.Why != nil && c.Open.Why.Reason == run.NoTrace {
			c.Open.Why = res.Miss
		}
	}
	k.recordCheck(r.ID, res)
}

// Replays rest after futileMisses, for twice as many checks each time, up to 1<<longestRest.
const (
	futileMisses = 3
	longestRest  = 6
)

// compare learns what it can from two plans of the same inputs.
func (k *Keeper) compare(old, fresh *workspace.Trace) {
	c := &k.Workspace.Checks
	replay, why := &c.Replay, cmp.Or(c.Open.Why, &run.Miss{})
	switch why.Reason {
	case run.Periodic, run.Requested:
		sameKind := old.Verdict == "" || strings.HasPrefix(old.Verdict, verdictPrefix)
		if sameKind && fresh.Verdict != "" && fresh.Verdict != old.Verdict && !replay.Distrusted {
			replay.Audit = old
		}
	case run.AnswerDiffers, run.ReplayFailed:
		if fresh.Verdict != old.Verdict || !slices.Equal(fresh.Assertions, old.Assertions) {
			replay.Futile = 0
			return
		}
		if replay.Futile++; replay.Futile >= futileMisses {
			replay.Rest, replay.Culprit = 1<<min(replay.Futile-futileMisses+1, longestRest), why.Detail
		}
	}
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

// Replayed records the result of the awaited replay, which a worker began then.
// changes are those of the trace's own plan: its verdict stands, not the workspace's latest.
func (k *Keeper) Replayed(res run.Result, changes []run.Change, worker string, began time.Time) {
	c := &k.Workspace.Checks
	replay := &c.Replay
	replay.ID = ""
	same := res.Outcome == run.Succeeded && res.Miss == nil
	if replay.Audit != nil {
		if replay.Audit = nil; same {
			replay.Trace, replay.Distrusted = nil, true
			k.BlindSpots++
		}
		return
	}
	c.Open.Began = began.UTC()
	switch {
	case res.Throttled:
		// A full plan would only ask the same cloud for more.
		c.Open.Method = workspace.ByReplay
		k.recordCheck("", run.Result{Outcome: run.Failed, Throttled: true, Message: "The cloud's API asked for fewer requests."})
	case !same:
		replay.Missed = cmp.Or(res.Miss, &run.Miss{Reason: run.ReplayFailed, Detail: cmp.Or(res.Message, "its worker went away")})
	default:
		trace := *replay.Trace
		trace.Worker = worker
		replay.Trace, replay.Futile, c.Open.Method = &trace, 0, workspace.ByReplay
		k.recordCheck(trace.RunID, run.Result{Outcome: run.Succeeded, Plan: &run.Plan{Changes: changes}, Assertions: trace.Assertions})
	}
}
