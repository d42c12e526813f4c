package workspace

import (
	"maps"

	"furrow/internal/core/mask"
	"furrow/internal/core/run"
)

// Mask hides secrets in what the workspace keeps of its runs: outputs, drift and the messages of failures.
func (w *Workspace) Mask(m *mask.Masker) {
	outputs := maps.Clone(w.Outputs)
	for name, output := range outputs {
		output.Sensitive = output.Sensitive || m.Contains(output.Value)
		outputs[name] = output
	}
	w.PublishOutputs(outputs)
	if w.Failure != nil {
		w.Failure.Message = m.Text(w.Failure.Message)
	}
	if w.LastAttempt != nil {
		w.LastAttempt.Message = m.Text(w.LastAttempt.Message)
	}
	checks := &w.Checks
	if checks.Drift != nil {
		checks.Drift.Changes = run.MaskChanges(checks.Drift.Changes, m)
	}
	checks.Assertions = run.MaskAssertions(checks.Assertions, m)
	checks.Failure = m.Text(checks.Failure)
	for i, check := range checks.History {
		checks.History[i].Message = m.Text(check.Message)
	}
}
