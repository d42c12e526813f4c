package control

import (
	"bytes"

	"furrow/internal/core/reconcile"
	"furrow/internal/core/run"
	"furrow/internal/enginelog"
)

// prepareReport tells reconciling what a run that is about to end has seen, and how far it got.
func (u *unit) prepareReport(r *run.Run, in run.Inputs, res run.Result) (err error) {
	u.Report = reconcile.Report{Env: in.Env}
	failed := res.Outcome != run.Succeeded
	if r.Status != run.Applying || r.Unplanned() || !failed && u.ws.Checks.Drift == nil {
		return nil
	}
	u.Report.Planned, err = optional(changesOf(r.ID).Get(u.tx))
	// The log of a lost apply may lack its last steps, and `furrow recover` says what is known of it.
	if err != nil || !failed || res.Outcome == run.Lost {
		return err
	}
	size, err := u.tx.LogSize(r.ID, run.ApplyPhase)
	if err != nil {
		return err
	}
	log, err := u.tx.ReadLog(r.ID, run.ApplyPhase, 0, size)
	if err != nil {
		return err
	}
	var digest enginelog.Digest
	for line := range bytes.Lines(log) {
		digest.Add(line)
	}
	var earlier *run.Effects
	if u.ws.Failure != nil {
		earlier = u.ws.Failure.Effects
	}
	u.Report.Effects = run.EffectsOf(u.Report.Planned, digest.Started(), digest.Completed(), earlier)
	return nil
}
