package lifecycle

import (
	"bytes"

	"furrow/internal/core/reconcile"
	"furrow/internal/core/run"
	"furrow/internal/server/blob"
	"furrow/internal/server/usecase"
	"furrow/internal/terraform/enginelog"
)

// PrepareReport tells reconciling what a run that is about to end has seen, and how far it got.
func (wtx *WorkspaceTx) PrepareReport(r *run.Run, in run.Inputs, res run.Result) (err error) {
	wtx.Report = reconcile.Report{Env: in.Env}
	failed := res.Outcome != run.Succeeded
	if r.Status != run.Applying || r.Unplanned() || !failed && wtx.Workspace.Checks.Drift == nil {
		return nil
	}
	wtx.Report.Planned, err = usecase.Optional(blob.Changes(r.ID).Get(wtx.Tx))
	// The log of a lost apply may lack its last steps, and `furrow recover` says what is known of it.
	if err != nil || !failed || res.Outcome == run.Lost {
		return err
	}
	size, err := wtx.Tx.LogSize(r.ID, run.ApplyPhase)
	if err != nil {
		return err
	}
	log, err := wtx.Tx.ReadLog(r.ID, run.ApplyPhase, 0, size)
	if err != nil {
		return err
	}
	var digest enginelog.Digest
	for line := range bytes.Lines(log) {
		digest.Add(line)
	}
	var earlier *run.Effects
	if wtx.Workspace.Failure != nil {
		earlier = wtx.Workspace.Failure.Effects
	}
	wtx.Report.Effects = run.EffectsOf(wtx.Report.Planned, digest.Started(), digest.Completed(), earlier)
	return nil
}
