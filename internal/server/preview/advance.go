package preview

import (
	"cmp"
	"fmt"
	"slices"

	"furrow/internal/core/preview"
	"furrow/internal/core/run"
	"furrow/internal/server/blob"
	"furrow/internal/server/lifecycle"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// step is one transaction's work on a locked preview.
type step struct {
	*Service
	tx      *store.Tx
	preview *preview.Preview
}

// advance takes in the plans that have ended, and starts those that have become possible.
func (s *Service) advance(tx *store.Tx, p *preview.Preview) error {
	st := step{Service: s, tx: tx, preview: p}
	if err := st.followRuns(); err != nil {
		return err
	}
	for _, it := range p.LinkStatesRead() {
		if err := s.abort(tx, it); err != nil {
			return err
		}
		it.Reopen()
	}
	// An item that needs no plan has its result at once, and may make others ready.
	for slices.ContainsFunc(p.Items, p.Ready) {
		for _, it := range p.Items {
			if !p.Ready(it) {
				continue
			}
			if err := st.begin(it); err != nil {
				return fmt.Errorf("plan workspace %s: %w", it.Name, err)
			}
		}
	}
	if !p.Complete() {
		return s.save(tx, p)
	}
	p.DeferLoops()
	return s.end(tx, p, preview.Finished, "")
}

func (st step) followRuns() error {
	planning := map[string]*preview.Item{}
	var ids []string
	for _, it := range st.preview.Items {
		if it.Result == preview.Pending && it.RunID != "" {
			planning[it.RunID] = it
			ids = append(ids, it.RunID)
		}
	}
	runs, err := st.tx.RunsByID(ids)
	if err != nil {
		return fmt.Errorf("read the preview's runs: %w", err)
	}
	for id, r := range runs {
		if damage := st.tx.Damage(id); damage != nil {
			return damage
		}
		planning[id].RunStatus = r.Status
		if !r.Done() {
			continue
		}
		if err := st.conclude(planning[id], r); err != nil {
			return fmt.Errorf("take in run %s: %w", id, err)
		}
	}
	return nil
}

func (st step) proposal(it *preview.Item) (*preview.Proposal, error) {
	stored := blob.Proposal(st.preview.ID, it.Scope.Workspace)
	proposal, err := stored.Get(st.tx)
	return proposal, usecase.MustExist(err, store.Blob(stored).Label())
}

// report returns what an item's plan has found, which is nothing if no worker has ended that plan.
func (st step) report(it *preview.Item) (preview.Report, error) {
	return usecase.Optional(blob.PreviewReport(st.preview.ID, it.RunID).Get(st.tx))
}

// conclude gives an item the result of its run, which has ended.
func (st step) conclude(it *preview.Item, r *run.Run) error {
	proposal, err := st.proposal(it)
	if err != nil {
		return err
	}
	report, err := st.report(it)
	if err != nil {
		return err
	}
	it.Counts = r.Counts
	it.AddPlace(report.Place)
	it.NoteStatesRead(report.StatesRead)
	if r.Status == run.PlannedAndFinished && report.Deferred == "" && report.StatesRead != nil {
		st.preview.UnlinkStatesNotRead(it)
	}
	switch {
	case r.Denied():
		it.Conclude(preview.Failed, r.Message)
		return nil
	case report.Deferred != "":
		it.Conclude(preview.Deferred, report.Deferred)
	case r.Status != run.PlannedAndFinished && st.preview.BelowDoubt(it, preview.ByState):
		it.Conclude(preview.Deferred, "It reads a state that could not be foreseen, and fails on today's: "+r.Message)
		return nil
	case r.Status != run.PlannedAndFinished:
		it.Conclude(preview.Failed, cmp.Or(r.Message, "The plan failed."))
		return nil
	case r.HasChanges:
		it.Conclude(preview.Changes, "")
	default:
		it.Conclude(preview.None, "")
	}
	if st.preview.BelowDoubt(it, preview.ByOutputs, preview.ByState, preview.ByOrder) {
		it.Doubt()
	}
	if proposal.Applies() {
		it.ChangedOutputs = report.Changed(proposal.Workspace().OutputsForDependents())
	}
	if !r.HasChanges {
		it.Waits = nil
	}
	if r.HasChanges || !proposal.Applies() {
		it.Waits = append(it.Waits, proposal.Waits(r)...)
	}
	return nil
}

// begin starts the plan of an item whose upstreams have their results, or gives it a result that needs no plan.
func (st step) begin(it *preview.Item) error {
	p := st.preview
	proposal, err := st.proposal(it)
	if err != nil {
		return err
	}
	if it.Effect == preview.Pruned && proposal.Destroy == nil {
		it.Conclude(preview.None, "It has nothing to destroy, and would simply be removed.")
		return nil
	}
	given, err := st.gather(it, proposal.Workspace())
	if err != nil {
		return err
	}
	in, blocker := proposal.Inputs(given.outputs)
	in.Preview.States = given.states
	in.Preview.LastRead = proposal.Workspace().RemoteStates.Reads
	without, blockedAnyway := proposal.Inputs(nil)
	newlyBlocked := blocker != nil && (blockedAnyway == nil || blocker.Message != blockedAnyway.Message)
	runs := it.Direct || newlyBlocked || !preview.SameVars(in, without)
	belowDoubt := p.BelowDoubt(it, preview.ByOutputs, preview.ByState)
	switch {
	case !it.Direct && belowDoubt:
		it.Doubt()
	case !runs && !given.stateChanges:
		it.Spare()
	case it.Withheld:
		it.Conclude(preview.Deferred, "It is not planned, because "+p.CreatedBy+" has no plan access to it.")
	case blocker != nil:
		verdict, message := proposal.Verdict(blocker, belowDoubt), blocker.Message
		if verdict == preview.Failed && !blocker.Failed {
			message = "After this change it could not run, and its status would be: " + message
		}
		it.Conclude(verdict, message)
	default:
		if !runs {
			it.Waits = []preview.Wait{preview.NoRun}
		}
		return st.start(it, proposal, in)
	}
	return nil
}

func (st step) start(it *preview.Item, proposal *preview.Proposal, in run.Inputs) error {
	r, archives, err := lifecycle.StartProposed(st.Env, st.tx, st.preview, proposal, in, it.Why.Files)
	if err != nil {
		return err
	}
	it.RunID = r.ID
	it.RunStatus = r.Status
	st.preview.Keep(archives...)
	return st.tx.AddPreviewPart(st.preview.ID, store.PreviewRun, r.ID)
}
