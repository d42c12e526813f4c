package lifecycle

import (
	"furrow/internal/core/affected"
	"furrow/internal/core/readset"
	"furrow/internal/core/run"
	"furrow/internal/core/tree"
)

// CodeChanges returns how the code of a run's inputs differs from an archive. Beside the given reads, all counts that
// the workspace is known to read, as in its earlier applies. The error is affected.ErrMissing if an archive is gone.
func (wtx *WorkspaceTx) CodeChanges(from string, in run.Inputs, reads readset.Set) ([]tree.Change, error) {
	ws := wtx.Workspace
	if code := ws.Code.In(in); code != nil {
		reads = readset.Merge(reads, code.ApplyReads)
	}
	return affected.Between(reads, ws.Spec.Paths, from, affected.CopyOf(in), wtx.differ())
}
