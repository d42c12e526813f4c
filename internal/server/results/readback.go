package results

import (
	"slices"
	"strings"

	"furrow/internal/core/run"
	"furrow/internal/server/blob"
	"furrow/internal/server/lifecycle"
	"furrow/internal/server/usecase"
)

// distrustNoState refuses an apply's report that the workspace's own backend holds no state, where there must be some.
// `state pull` exits with 0 even if its output is lost. Believing that would let the workspace
// be deleted with no destroy, or its resources be made again.
func distrustNoState(wtx *lifecycle.WorkspaceTx, r *run.Run, in run.Inputs, res *run.Result) error {
	if in.Backend.Hosted() || res.State == nil || res.State.Lineage != "" {
		return nil
	}
	if wtx.Workspace.State.Lineage != "" {
		// The pinned lineage stops the next plan if the state has really gone.
		res.State = nil
		if res.Outcome == run.Succeeded {
			res.Outcome = run.Failed
			res.Message = "The apply ended, but its state could not be read back from " + in.Backend.String() + "."
		}
		return nil
	}
	changes, err := usecase.Optional(blob.Changes(r.ID).Get(wtx.Tx))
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
	return !strings.HasPrefix(change.Address, run.OutputPrefix) && (change.Action == run.Create ||
		change.Action == run.Import)
}
