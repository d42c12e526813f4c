package control

import (
	"cmp"

	"furrow/internal/core/run"
)

// noteNullOutputs records the outputs that the module declares and the state lacks. The engines leave out a null one.
func (u *unit) noteNullOutputs(r *run.Run) error {
	// A targeted apply leaves other outputs as they were, and an encrypted state shows none.
	if len(r.Options.Targets) > 0 || r.Encrypted && u.ws.State.Hosted() {
		return nil
	}
	seen, err := optional(evidenceOf(r.ID).Get(u.tx))
	summary, summaryErr := latestSummary(u.tx, u.ws)
	if err = cmp.Or(err, summaryErr); err != nil {
		return err
	}
	u.ws.NullOutputs = nil
	for _, name := range seen.Outputs {
		if _, stored := summary.Outputs[name]; !stored && !r.Options.Destroy && !summary.Encrypted {
			u.ws.NullOutputs = append(u.ws.NullOutputs, name)
		}
	}
	return nil
}
