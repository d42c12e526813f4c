package control

import (
	"cmp"
	"slices"

	"furrow/internal/core/backend"
	"furrow/internal/core/run"
	"furrow/internal/core/state"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/store"
)

// describeState tells a job what the workspace's state is known to be.
func describeState(job *protocol.RunJob, ws *workspace.Workspace) {
	if pinned := ws.State.Pinned; pinned != nil {
		place := *pinned
		place.HCL = ""
		job.Pinned, job.MayMove = &place, ws.OnlySeenState()
	}
	if !ws.State.Hosted() {
		job.Lineage = ws.State.Lineage
	}
}

// afterLook records what a plan learned about the state before planning, whatever became of the plan.
// It puts the place really used into in, and fails res if the workspace may not use that place.
func (u *unit) afterLook(r *run.Run, in *run.Inputs, res *run.Result) error {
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
	// A person's plan that holds no lock may have any code, and may read the state in the middle of an apply.
	// A check that was disowned read it too early.
	if r.Mode != run.Writing && !r.Managed() || r.Operation == run.OpCheck && r.ID != u.ws.Checks.Current.RunID() {
		return nil
	}
	ws, target := u.ws, in.Backend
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
	shared, err := u.claim(target)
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
	if u.overtaken(r, *res.State) {
		*res = run.Result{Outcome: run.Abandoned}
		return nil
	}
	return u.noticeState(r, *in, *res.State)
}

func refusePlan(res *run.Result, message string) {
	*res = run.Result{Outcome: run.Failed, Terminal: true, Message: message, Engine: res.Engine}
}

// overtaken reports whether another plan has seen a later state while this one ran.
// Its older serial then means only that it is stale, and not that the state went back.
func (u *unit) overtaken(r *run.Run, found state.Summary) bool {
	known := u.ws.State
	began := r.Timeline[len(r.Timeline)-1].At
	return found.Lineage == known.Lineage && found.Serial < known.Serial && known.NoticedAt.After(began)
}

// noticeState deals with a state that the run found in the user's own backend. If somebody else has
// written it, the outputs follow it, and all that was planned from the earlier one is dropped.
func (u *unit) noticeState(r *run.Run, in run.Inputs, found state.Summary) error {
	ws := u.ws
	if found.Lineage == "" || found.Lineage == ws.State.Lineage && found.Serial == ws.State.Serial {
		return nil
	}
	ws.State.Notice(found, u.Now)
	ws.State.NoticedAt = u.Now.UTC()
	if err := summaryOf(ws.ID).Put(u.tx, found); err != nil {
		return err
	}
	if r.Operation != run.OpCheck {
		ws.Checks.Disown()
	}
	for _, other := range slices.Clone(u.Runs) {
		if other == r || other.Mode == run.Speculative || !other.Reached(run.Planning) || !other.Discardable() {
			continue
		}
		reason := "The plan is stale: something else wrote the state in " + ws.State.Pinned.String() + " after it was made."
		if err := u.Expire(other, reason); err != nil {
			return err
		}
	}
	return u.publishLatest(in)
}

func (u *unit) publishLatest(in run.Inputs) error {
	outputs, err := u.latestOutputs(in)
	if err != nil {
		return err
	}
	u.ws.Outputs = outputs
	return nil
}

// afterOwnApply records the state that an apply left in the user's own backend.
func (u *unit) afterOwnApply(r *run.Run, in run.Inputs, res *run.Result) error {
	ws := u.ws
	found := res.State
	if res.Untouched {
		// A state of another lineage is left for the next plan to refuse.
		if found == nil || found.Lineage != cmp.Or(ws.State.Lineage, found.Lineage) {
			return nil
		}
		ws.State.Seen = ws.State.Seen || ws.State.Lineage == ""
		return u.noticeState(r, in, *found)
	}
	ws.State.Seen = false
	if err := u.distrustNoState(r, in, res); err != nil {
		return err
	}
	return u.observeOwnBackend(res.State)
}

// observeOwnBackend records a state that Furrow itself has just written to the user's own backend.
func (u *unit) observeOwnBackend(summary *state.Summary) error {
	if summary == nil || u.ws.State.Hosted() {
		return nil
	}
	// State that has vanished must not unpin its lineage, or the next plan would create everything again.
	if summary.Lineage == "" && u.ws.State.Lineage != "" {
		return nil
	}
	u.ws.State.Observe(*summary)
	return summaryOf(u.ws.ID).Put(u.tx, *summary)
}

// excuseContention keeps a run that only lost to another user of its backend from counting as a failure.
// It comes after the run has ended.
func (u *unit) excuseContention(r *run.Run, res run.Result) {
	ws := u.ws
	stale := res.Untouched && res.State != nil && ws.State.NoticedAt.Equal(u.Now.UTC())
	switch {
	case r.Status != run.Errored || !res.StateLocked && !stale:
	case r.Operation == run.OpRepair:
		ws.Checks.Rounds = max(ws.Checks.Rounds-1, 0)
	case ws.Last == nil || ws.Last.RunID != r.ID:
	case res.StateLocked:
		ws.Last.StateLocked = true
	default:
		ws.Last = nil
	}
}

// leftBehind says what a delete leaves in the user's own backend, or returns "" if that is nothing.
func leftBehind(ws *workspace.Workspace, orphan bool) string {
	known := ws.State
	switch {
	case orphan && !known.Hosted() && !known.Empty:
		return "the resources of " + ws.Name + " still exist, and their state stays in " + known.Pinned.String()
	case ws.OnlySeenState() && !known.Empty:
		return "Furrow never applied " + ws.Name + ", so the plan that destroys the resources in " + known.Pinned.String() +
			" waits for approval; to leave them, use `furrow delete workspace " + ws.Name + " --orphan`"
	case known.Pinned != nil:
		return ""
	case known.Found != nil && !known.Found.Target.Hosted():
		return "Furrow never applied " + ws.Name + ", so it destroys nothing; whatever is in " + known.Found.Target.String() + " stays"
	case known.Found == nil && (ws.Spec.Backend == workspace.ModuleBackend || ws.Spec.ConfiguresBackend() || known.MayFollowModule && ws.Spec.Backend == ""):
		return "Furrow never read the state of " + ws.Name + ", so it destroys nothing; if the module has a backend of its own, whatever is there stays"
	}
	return ""
}

// forgetOwnState deletes what was known of a state in the user's own backend.
func (u *unit) forgetOwnState() error { return u.tx.DeleteBlob(store.Blob(summaryOf(u.ws.ID))) }
