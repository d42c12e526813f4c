package results

import (
	"cmp"

	"furrow/internal/core/run"
	"furrow/internal/server/blob"
	"furrow/internal/server/inputs"
	"furrow/internal/server/lifecycle"
	"furrow/internal/server/usecase"
)

// noteNullOutputs records the outputs that the module declares and the state lacks. The engines leave out a null one.
func noteNullOutputs(wtx *lifecycle.WorkspaceTx, r *run.Run) error {
	// A targeted apply leaves other outputs as they were, and an encrypted state shows none.
	if len(r.Options.Targets) > 0 || r.Encrypted && wtx.Workspace.State.Hosted() {
		return nil
	}
	seen, err := usecase.Optional(blob.Evidence(r.ID).Get(wtx.Tx))
	summary, summaryErr := inputs.LatestSummary(wtx.Tx, wtx.Workspace)
	if err = cmp.Or(err, summaryErr); err != nil {
		return err
	}
	wtx.Workspace.NullOutputs = nil
	for _, name := range seen.Outputs {
		if _, stored := summary.Outputs[name]; !stored && !r.Options.Destroy && !summary.Encrypted {
			wtx.Workspace.NullOutputs = append(wtx.Workspace.NullOutputs, name)
		}
	}
	return nil
}
