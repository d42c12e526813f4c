package results

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"furrow/internal/core/backend"
	"furrow/internal/core/run"
	"furrow/internal/core/state"
	"furrow/internal/core/workspace"
	"furrow/internal/server/blob"
	"furrow/internal/server/lifecycle"
	"furrow/internal/server/states"
)

// afterReadingState records what a plan learned about the state before planning, whatever became of the plan.
// It puts the location that was really used into in, and fails res if the workspace may not use that location.
func afterReadingState(wtx *lifecycle.WorkspaceTx, r *run.Run, in *run.Inputs, res *run.Result) error {
	switch lookup := in.Backend.Lookup; {
	case lookup == nil:
	case res.Backend != nil:
		in.Backend = *res.Backend
	case res.Outcome != run.Succeeded:
		return nil
	case lookup.Required:
		refusePlan(res, "The worker did not read the module's backend block; upgrade it.")
		return nil
	default:
		in.Backend.Lookup = nil
	}
	// A person's plan that takes no lock may have any code, and may read the state in the middle of an apply.
	// A check that has been invalidated read the state before a later write.
	if r.Mode != run.Writing && !r.Managed() ||
		r.Operation == run.OpCheck && r.ID != wtx.Workspace.Checks.Current.RunID() {
		return nil
	}
	ws, target := wtx.Workspace, in.Backend
	if r.Converges() || r.Operation == run.OpTeardown {
		ws.State.Found = &workspace.FoundBackend{Target: target, Fingerprint: r.Fingerprint, Engine: res.Engine}
	}
	pinned := ws.State.Pinned
	moved := pinned != nil && !pinned.Same(target)
	if moved && (!ws.OnlySeenState() || res.State == nil) {
		if res.Outcome == run.Succeeded {
			refusePlan(res, backend.MovedAdvice(ws.Name, *pinned, target))
		}
		return nil
	}
	shared, err := wtx.Locations().Claim(target)
	if shared != nil {
		refusePlan(res, shared.Message)
		return nil
	}
	if err != nil || res.State == nil || target.Hosted() {
		return err
	}
	if pinned == nil && res.State.Lineage == "" {
		return nil
	}
	if pinned == nil || moved {
		ws.State.MoveTo(target)
		ws.State.Seen = true
	}
	if ws.OnlySeenState() {
		// Checks use these settings, which may have changed although the place has not.
		ws.State.Pinned = &target
	}
	if overtaken(wtx, r, *res.State) {
		*res = run.Result{Outcome: run.Abandoned}
		return nil
	}
	return noticeState(wtx, r, *in, *res.State)
}

func refusePlan(res *run.Result, message string) {
	*res = run.Result{Outcome: run.Failed, Terminal: true, Message: message, Engine: res.Engine}
}

// overtaken reports whether another plan has seen a later state while this one ran.
// Its older serial then means only that it is stale, and not that the state went back.
func overtaken(wtx *lifecycle.WorkspaceTx, r *run.Run, found state.Summary) bool {
	known := wtx.Workspace.State
	began := r.Timeline[len(r.Timeline)-1].At
	return found.Lineage == known.Lineage && found.Serial < known.Serial && known.NoticedAt.After(began)
}

// noticeState deals with a state that the run found in the user's own backend. If somebody else has
// written it, the outputs follow it, and all that was planned from the earlier one is dropped.
func noticeState(wtx *lifecycle.WorkspaceTx, r *run.Run, in run.Inputs, found state.Summary) error {
	ws := wtx.Workspace
	if found.Lineage == "" || found.Lineage == ws.State.Lineage && found.Serial == ws.State.Serial {
		return nil
	}
	ws.State.Notice(found, wtx.Now)
	ws.State.NoticedAt = wtx.Now.UTC()
	if err := blob.StateSummary(ws.ID).Put(wtx.Tx, found); err != nil {
		return fmt.Errorf("save the state's summary: %w", err)
	}
	if r.Operation != run.OpCheck {
		ws.Checks.InvalidateCheck()
	}
	for _, other := range slices.Clone(wtx.Runs) {
		if other == r || other.Mode == run.Speculative || !other.Reached(run.Planning) || !other.Discardable() {
			continue
		}
		reason := "The plan is stale: something else wrote the state in " + ws.State.Pinned.String() + " after it was made."
		if err := wtx.Expire(other, reason); err != nil {
			return err
		}
	}
	return lifecycle.PublishLatest(wtx, in)
}

// afterOwnApply records the state that an apply left in the user's own backend.
func afterOwnApply(wtx *lifecycle.WorkspaceTx, r *run.Run, in run.Inputs, res *run.Result) error {
	ws := wtx.Workspace
	found := res.State
	if res.Untouched {
		// A state of another lineage is left for the next plan to refuse.
		if found == nil || found.Lineage != cmp.Or(ws.State.Lineage, found.Lineage) {
			return nil
		}
		ws.State.Seen = ws.State.Seen || ws.State.Lineage == ""
		return noticeState(wtx, r, in, *found)
	}
	ws.State.Seen = false
	if err := distrustNoState(wtx, r, in, res); err != nil {
		return err
	}
	return states.ObserveOwnBackend(wtx, res.State)
}

// excuseContention keeps a run that only lost to another user of its backend from counting as a failure.
// It is called after the run has ended.
func excuseContention(ws *workspace.Workspace, r *run.Run, res run.Result, now time.Time) {
	stale := res.Untouched && res.State != nil && ws.State.NoticedAt.Equal(now)
	switch {
	case r.Status != run.Errored || !res.StateLocked && !stale:
	case r.Operation == run.OpRepair:
		ws.Checks.RepairRounds = max(ws.Checks.RepairRounds-1, 0)
	case ws.LastAttempt == nil || ws.LastAttempt.RunID != r.ID:
	case res.StateLocked:
		ws.LastAttempt.StateLocked = true
	default:
		ws.LastAttempt = nil
	}
}
