package lifecycle

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"furrow/internal/core/affected"
	"furrow/internal/core/run"
	"furrow/internal/core/tree"
	"furrow/internal/server/blob"
	"furrow/internal/server/store"
	"furrow/internal/server/trees"
	"furrow/internal/server/usecase"
)

// Differ compares an organization's archives.
func Differ(env *usecase.Env, tx *store.Tx, orgID string) affected.Differ {
	return env.Diffs.For(orgID, func(from, to string) ([]tree.Change, error) {
		changes, err := diffArchives(tx, orgID, from, to)
		if isUnreadable(err) {
			return nil, affected.ErrMissing
		}
		if err != nil {
			return nil, fmt.Errorf("compare archive %s with %s: %w", from, to, err)
		}
		return changes, nil
	})
}

func diffArchives(tx *store.Tx, orgID, from, to string) ([]tree.Change, error) {
	before, err := trees.Open(tx, orgID, from)
	if err != nil {
		return nil, err
	}
	after, err := trees.Open(tx, orgID, to)
	if err != nil {
		return nil, err
	}
	return tree.Diff(before, after)
}

func isUnreadable(err error) bool { return errors.Is(err, store.ErrNotFound) || store.IsDamage(err) }

func (wtx *WorkspaceTx) differ() affected.Differ { return Differ(wtx.Env, wtx.Tx, wtx.Workspace.OrgID) }

// identifyCode works out which of the workspace's codes the latest copy has, and names that code in the inputs.
func (wtx *WorkspaceTx) identifyCode(latest *run.Inputs) error {
	ws := wtx.Workspace
	if latest.Archive == "" {
		return nil
	}
	runs := affected.Runs{Settled: ws.SettledRun(), Planning: wtx.planningRun()}
	if err := wtx.adoptCode(runs.Settled); err != nil {
		return err
	}
	if err := ws.Code.Follow(affected.CopyOf(*latest), ws.Spec.Paths, runs, wtx.differ()); err != nil {
		return err
	}
	current := ws.Code.Current()
	latest.Identity = current.ID
	if current.Newest != affected.CopyOf(*latest) {
		wtx.awaitedReport = runs.Planning
	}
	return nil
}

// planningRun returns the ID of the run for today's spec whose plan has not ended yet, or "".
func (wtx *WorkspaceTx) planningRun() string {
	ws := wtx.Workspace
	for _, r := range wtx.Runs {
		unplanned := slices.Contains([]run.Status{run.Pending, run.PrePlanRunning, run.PlanQueued, run.Planning}, r.Status)
		if unplanned && r.Converges() && r.Generation == ws.Generation && ws.Deletion == nil {
			return r.ID
		}
	}
	return ""
}

// adoptCode remembers the code of a run from before codes were remembered.
func (wtx *WorkspaceTx) adoptCode(runID string) error {
	if runID == "" || wtx.Workspace.Code.Of(runID) != nil {
		return nil
	}
	in, err := blob.RunInputs(runID).Get(wtx.Tx)
	if isUnreadable(err) {
		// Without a code to compare with, every new copy starts a run.
		return nil
	}
	if err != nil {
		return fmt.Errorf("read the inputs of run %s: %w", runID, err)
	}
	wtx.Workspace.Code.Adopt(runID, in)
	return nil
}

// startWithCode records which copy a new run for the spec has, and which files have caused the run.
func (wtx *WorkspaceTx) startWithCode(r *run.Run, in run.Inputs) (err error) {
	ws := wtx.Workspace
	ws.Code.Start(r.ID, affected.CopyOf(in))
	if former := ws.FormerCode(); former != nil {
		r.Cause, err = ws.Code.Cause(former, affected.CopyOf(in), wtx.differ())
	}
	return err
}

// NoteReads adds what a run's plan or apply has read to the workspace's code. The reconciling that follows supersedes
// the run if a commit that was passed over has changed any of that.
func (wtx *WorkspaceTx) NoteReads(r *run.Run, phase run.Phase, in run.Inputs, res run.Result) error {
	report := affected.Report{
		RunID: r.ID, Inputs: in, Phase: phase, Succeeded: res.Outcome == run.Succeeded, Reads: res.Reads,
	}
	abandonedCheck := r.Operation == run.OpCheck && r.ID != wtx.Workspace.Checks.Current.RunID()
	switch {
	// If a destroy's reads counted, the commit that mends its script would be new code, which a destroy does not use.
	case !r.Managed() || r.Operation == run.OpTeardown || abandonedCheck:
		return nil
	case !r.Converges():
		report.RunID = wtx.repeatedRun(r)
	}
	return wtx.Workspace.Code.Learn(report, wtx.differ())
}

// repeatedRun is Repeats for a check or a repair that is ending, when no snapshot has been loaded yet.
func (wtx *WorkspaceTx) repeatedRun(r *run.Run) string {
	then := wtx.Snapshot
	then.Fingerprint = r.Fingerprint
	return then.Repeats(r)
}

// forgetOldCode drops the codes that nothing refers to any more.
func (wtx *WorkspaceTx) forgetOldCode() {
	ws := wtx.Workspace
	if !ws.Spec.Declared() {
		ws.Code = affected.History{}
		return
	}
	runIDs := []string{ws.AttemptedRunID}
	if ws.Applied != nil {
		runIDs = append(runIDs, ws.Applied.RunID)
	}
	if ws.LastAttempt != nil {
		runIDs = append(runIDs, ws.LastAttempt.RunID)
	}
	for _, r := range wtx.Runs {
		runIDs = append(runIDs, r.ID)
	}
	ws.Code.Keep(runIDs)
}

// destroyWithNewestCopy gives a destroy the newest copy of its code, so that a mended teardown script is used.
// latest are the inputs that the spec calls for.
func (wtx *WorkspaceTx) destroyWithNewestCopy(latest run.Inputs) {
	in := &wtx.desired
	code := wtx.Workspace.Code.In(*in)
	if code == nil || code.Outdated || code.Newest == affected.CopyOf(*in) {
		return
	}
	newest := code.Newest
	in.Identity = in.CodeID()
	in.Archive = newest.Archive
	in.Revision = newest.Revision
	in.Commit = run.Commit{}
	if newest.Revision == latest.Revision {
		in.Commit = latest.Commit
	}
	if in.Context.Commit != "" {
		in.Context.Commit = newest.Revision
	}
}

// digestCode stands for the code of the inputs, whichever copy of it they have.
func digestCode(env *usecase.Env, in run.Inputs) (string, error) {
	code, id := in.Code(), in.CodeID()
	code.Archive = id.Archive
	if id.Serial > 0 {
		code.Archive += "." + strconv.Itoa(id.Serial)
	}
	return digestJSON(env, "inputs", code)
}
