package results

import (
	"fmt"
	"slices"

	"furrow/internal/core/backend"
	"furrow/internal/core/gate"
	"furrow/internal/core/mask"
	"furrow/internal/core/preview"
	"furrow/internal/core/run"
	"furrow/internal/server/blob"
	"furrow/internal/server/lifecycle"
	"furrow/internal/server/reviews"
	"furrow/internal/server/store"
)

// finishPreviewPlan ends the plan of a proposed workspace. It stores only what belongs to the run and to its preview.
func finishPreviewPlan(wtx *lifecycle.WorkspaceTx, job *store.Job, r *run.Run, in run.Inputs, res run.Result) error {
	if in.Backend.Lookup != nil && res.Backend != nil {
		in.Backend = *res.Backend
	}
	if err := foreseeState(wtx, in.Backend, &res); err != nil {
		return err
	}
	masker, err := stateSecretsMasker(wtx, res.RemoteStates)
	if err != nil {
		return err
	}
	res.Message = masker.Text(res.Message)
	report := preview.Report{StatesRead: res.RemoteStates, Place: in.Backend.Claim()}
	if res.Outcome == run.Succeeded && res.Plan != nil {
		changes, asides := run.MaskChanges(res.Plan.Changes, masker), run.MaskChanges(res.Plan.Asides, masker)
		if err := blob.SaveChanges(wtx.Tx, r.ID, changes, asides); err != nil {
			return fmt.Errorf("save the plan's changes: %w", err)
		}
		if err := keepPreviewPlan(wtx, r, in, &res); err != nil {
			return err
		}
		report.Outputs = withSecretsMarked(res.Outputs, in)
		report.Declared = withServerSettings(wtx, res.Evidence).Outputs
	} else if err := afterUnfinishedPlan(wtx, job, r, &res); err != nil {
		return err
	}
	report.Deferred = masker.Text(res.Deferred)
	if err := blob.PreviewReport(r.PreviewID, r.ID).Put(wtx.Tx, report); err != nil {
		return fmt.Errorf("save what the plan has found: %w", err)
	}
	if err := wtx.Finish(r, res, nil); err != nil {
		return err
	}
	r.Mask(masker)
	return nil
}

// foreseeState is afterReadingState for a proposed workspace. It claims nothing, and publishes nothing.
func foreseeState(wtx *lifecycle.WorkspaceTx, target backend.Target, res *run.Result) error {
	if res.Outcome != run.Succeeded || target.Lookup != nil {
		return nil
	}
	ws := wtx.Workspace
	pinned := ws.State.Pinned
	moved := pinned != nil && !pinned.Same(target)
	if moved && (!ws.OnlySeenState() || res.State == nil) {
		refusePlan(res, backend.MovedAdvice(ws.Name, *pinned, target))
		return nil
	}
	shared, err := wtx.Locations().Shared(target)
	if shared != nil {
		refusePlan(res, shared.Message)
		return nil
	}
	if err != nil || target.Hosted() || res.State == nil || res.State.Lineage == "" {
		return err
	}
	if pinned == nil || moved {
		ws.State.MoveTo(target)
		ws.State.Seen = true
	}
	ws.State.Notice(*res.State, wtx.Now)
	return nil
}

// keepPreviewPlan stores what a plan was made from, and gives its run the gates that would stop the real one.
func keepPreviewPlan(wtx *lifecycle.WorkspaceTx, r *run.Run, in run.Inputs, res *run.Result) (err error) {
	if err := nameModules(wtx.Tx, r, in, &res.Modules); err != nil {
		return err
	}
	basis := preview.Basis{
		Spec: wtx.Workspace.Spec, Code: in.Code(), Revision: in.Revision, Reads: res.Reads,
		Resolved: run.Resolved{Engine: res.Engine.Binary, LockFile: res.LockFile, Modules: res.Modules.Installed},
	}
	if err := blob.PreviewBasis(r.ID).Put(wtx.Tx, basis); err != nil {
		return fmt.Errorf("save what the plan was made from: %w", err)
	}
	if err := reviews.KeepPreviewPlan(wtx, r, in); err != nil {
		return err
	}
	actual := &run.Run{
		ID: r.ID, Origin: run.FromReconciler, Operation: run.OpDeploy, Mode: run.Writing, Options: r.Options,
	}
	if r.Options.Destroy {
		actual.Operation = run.OpTeardown
	}
	in = in.WithUnknownVars()
	actual.Fingerprint, err = lifecycle.Fingerprint(wtx.Env, in)
	if err != nil {
		return err
	}
	snapshot, err := gateSnapshot(wtx, actual, gate.Inputs{Inputs: in, Evidence: withServerSettings(wtx, res.Evidence)})
	if err != nil {
		return err
	}
	snapshot.Plan = *res.Plan
	actual.Gates = gate.Judge(snapshot)
	judgeDestroy(wtx.Workspace, actual, in, res)
	r.Gates = actual.Gates
	return nil
}

// withSecretsMarked makes an output sensitive if it holds a secret, as publishing it would.
func withSecretsMarked(outputs run.PlannedOutputs, in run.Inputs) run.PlannedOutputs {
	masker := mask.New(slices.Concat(in.Secrets, in.FormerSecrets, in.Preview.Secrets()))
	marked := run.PlannedOutputs{}
	for name, output := range outputs {
		output.Sensitive = output.Sensitive || masker.Contains(output.Value)
		marked[name] = output
	}
	return marked
}
