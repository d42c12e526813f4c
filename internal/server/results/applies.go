package results

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"furrow/internal/core/mask"
	"furrow/internal/core/reconcile"
	"furrow/internal/core/run"
	"furrow/internal/core/state"
	"furrow/internal/core/workspace"
	"furrow/internal/server/blob"
	"furrow/internal/server/inputs"
	"furrow/internal/server/lifecycle"
	"furrow/internal/server/states"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
	"furrow/internal/terraform/enginelog"
)

// afterApply records where an apply or a migration left the state, and returns the outputs to publish.
func afterApply(wtx *lifecycle.WorkspaceTx, r *run.Run, in run.Inputs, res *run.Result) (state.Outputs, error) {
	if res.State == nil && !in.Backend.Hosted() {
		failUnread(in, res)
	}
	if r.Operation == run.OpMigrate {
		if res.Outcome != run.Succeeded {
			return nil, nil
		}
		return nil, states.AfterMigration(wtx, r, in.Backend, res)
	}
	if err := afterOwnApply(wtx, r, in, res); err != nil {
		return nil, err
	}
	if err := adoptModules(wtx, r, in.Modules); err != nil {
		return nil, err
	}
	if err := wtx.NoteScripts(r, in, *res); err != nil {
		return nil, err
	}
	if res.Outcome == run.Lost && !in.Backend.Hosted() {
		wtx.Workspace.State.Empty = false
	}
	if res.Outcome == run.Succeeded {
		if err := publishNullOutputs(wtx.Tx, wtx.Workspace, r); err != nil {
			return nil, err
		}
		summary, err := inputs.LatestSummary(wtx.Tx, wtx.Workspace)
		if err != nil {
			return nil, fmt.Errorf("read the state's summary: %w", err)
		}
		masker := mask.New(slices.Concat(in.Secrets, in.FormerSecrets))
		res.Assertions = state.TidyAssertions(summary.Assertions, masker.Text)
	}
	return wtx.LatestOutputs(in)
}

// failUnread fails an apply that succeeded, but whose state in the user's own backend is not known.
func failUnread(in run.Inputs, res *run.Result) {
	if res.Outcome == run.Succeeded {
		res.Outcome = run.Failed
		res.Message = "The apply ended, but its state could not be read back from " + in.Backend.String() + "."
	}
}

// distrustNoState refuses an apply's report that the user's own backend has no state, where there must be a state.
// `state pull` exits with 0 even if its output is lost. Believing the report would let the workspace
// be deleted with no destroy, or its resources be made again.
func distrustNoState(wtx *lifecycle.WorkspaceTx, r *run.Run, in run.Inputs, res *run.Result) error {
	if in.Backend.Hosted() || res.State == nil || res.State.Lineage != "" {
		return nil
	}
	if wtx.Workspace.State.Lineage != "" {
		// The pinned lineage stops the next plan if the state has really gone.
		res.State = nil
		failUnread(in, res)
		return nil
	}
	changes, err := plannedChanges(wtx.Tx, r)
	if err != nil || !slices.ContainsFunc(changes, addsResource) {
		return err
	}
	res.State = nil
	if res.Outcome == run.Succeeded {
		res.Outcome = run.Lost
		res.Message = "The apply made resources, but no state was read back from " + in.Backend.String() +
			". The worker's disk may have been full. Check that the backend has the state."
	}
	return nil
}

func addsResource(change run.Change) bool {
	isOutput := strings.HasPrefix(change.Address, run.OutputPrefix)
	return !isOutput && (change.Action == run.Create || change.Action == run.Import)
}

func plannedChanges(tx *store.Tx, r *run.Run) ([]run.Change, error) {
	changes, err := usecase.Optional(blob.Changes(r.ID).Get(tx))
	if err != nil {
		return nil, fmt.Errorf("read the changes of run %s: %w", r.ID, err)
	}
	return changes, nil
}

// publishNullOutputs records the outputs that the module declares and the state lacks.
// The engines leave an output out of the state if its value is null.
func publishNullOutputs(tx *store.Tx, ws *workspace.Workspace, r *run.Run) error {
	// A targeted apply leaves other outputs as they were, and an encrypted state shows no outputs.
	if len(r.Options.Targets) > 0 || r.Encrypted && ws.State.Hosted() {
		return nil
	}
	evidence, err := evidenceOf(tx, r.ID)
	if err != nil {
		return err
	}
	summary, err := inputs.LatestSummary(tx, ws)
	if err != nil {
		return fmt.Errorf("read the state's summary: %w", err)
	}
	var null []string
	for _, name := range evidence.Outputs {
		if _, stored := summary.Outputs[name]; !stored && !r.Options.Destroy && !summary.Encrypted {
			null = append(null, name)
		}
	}
	ws.PublishNullOutputs(null)
	return nil
}

// reportOf tells the reconciler what a run that is about to end had planned, and how far its apply got.
func reportOf(
	tx *store.Tx, ws *workspace.Workspace, r *run.Run, in run.Inputs, res run.Result,
) (report reconcile.Report, err error) {
	report.Env = in.Env
	failed := res.Outcome != run.Succeeded
	if r.Status != run.Applying || r.Unplanned() || !failed && ws.Checks.Drift == nil {
		return report, nil
	}
	report.Planned, err = plannedChanges(tx, r)
	// The log of a lost apply may lack its last steps. `furrow recover` says what is known of such an apply.
	if err != nil || !failed || res.Outcome == run.Lost {
		return report, err
	}
	digest, err := digestApplyLog(tx, r)
	if err != nil {
		return report, fmt.Errorf("read the apply's log: %w", err)
	}
	var earlier *run.Effects
	if ws.Failure != nil {
		earlier = ws.Failure.Effects
	}
	report.Effects = run.EffectsOf(report.Planned, digest.Started(), digest.Completed(), earlier)
	return report, nil
}

func digestApplyLog(tx *store.Tx, r *run.Run) (*enginelog.Digest, error) {
	size, err := tx.LogSize(r.ID, run.ApplyPhase)
	if err != nil {
		return nil, err
	}
	log, err := tx.ReadLog(r.ID, run.ApplyPhase, 0, size)
	if err != nil {
		return nil, err
	}
	var digest enginelog.Digest
	for line := range bytes.Lines(log) {
		digest.Add(line)
	}
	return &digest, nil
}
