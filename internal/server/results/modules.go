package results

import (
	"fmt"

	"furrow/internal/core/run"
	"furrow/internal/protocol"
	"furrow/internal/server/blob"
	"furrow/internal/server/lifecycle"
	"furrow/internal/server/store"
	"furrow/internal/server/trees"
	"furrow/internal/server/usecase"
)

// nameModules gives the modules that a plan reports the name of their stored tree. That is the tree which the plan
// was given, or else one that it has uploaded: a worker's word names no other.
func nameModules(tx *store.Tx, r *run.Run, in run.Inputs, modules *run.Modules) error {
	if len(modules.Installed) == 0 {
		modules.Tree = ""
		return nil
	}
	if modules.Tree != "" && modules.Tree == in.Modules.Tree {
		return nil
	}
	uploaded := trees.Output(r.ID, protocol.Modules)
	var err error
	modules.Tree, err = usecase.Optional(uploaded.Get(tx))
	if err != nil {
		return fmt.Errorf("read the name of the plan's modules: %w", err)
	}
	return tx.DeleteBlob(store.Blob(uploaded))
}

// adoptModules gives modules to a run that has none kept, as no run of the first release has. The caller has reason
// to take them for those that were applied: a check has found no drift with them, or a repair has applied them.
// That starts no run, since modules are no part of a fingerprint.
func adoptModules(wtx *lifecycle.WorkspaceTx, r *run.Run, modules run.Modules) error {
	repeated := wtx.Repeats(r)
	if repeated == "" || modules.Tree == "" {
		return nil
	}
	in, err := blob.RunInputs(repeated).Get(wtx.Tx)
	if err != nil {
		return fmt.Errorf("read the inputs of run %s: %w", repeated, err)
	}
	if in.Modules.Tree == modules.Tree {
		return nil
	}
	in.Modules = modules
	if err := blob.RunInputs(repeated).Put(wtx.Tx, in); err != nil {
		return fmt.Errorf("save the inputs of run %s: %w", repeated, err)
	}
	return nil
}

// adoptCheckedModules is adoptModules for the plan of a check.
func adoptCheckedModules(wtx *lifecycle.WorkspaceTx, r *run.Run, in run.Inputs, res *run.Result) error {
	// An apply that has begun since has outdated the check.
	current := r.ID == wtx.Workspace.Checks.Current.RunID()
	if in.Modules.Tree == res.Modules.Tree || !current || len(wtx.Sync.Drift(res.Plan.Changes)) > 0 {
		return nil
	}
	return adoptModules(wtx, r, res.Modules)
}
