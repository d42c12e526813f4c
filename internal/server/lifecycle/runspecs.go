package lifecycle

import (
	"errors"

	"furrow/internal/core/backend"
	"furrow/internal/core/fault"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
)

// decidedRun is a run that the reconciler has decided on.
type decidedRun struct{ run *run.Run }

func (s decidedRun) describe(*WorkspaceTx, Starter) (draft, error) {
	return draft{run: s.run}, nil
}

func (s decidedRun) inputs(wtx *WorkspaceTx, _ draft) (run.Inputs, error) {
	if earlier := wtx.Repeats(s.run); earlier != "" {
		return wtx.repeatInputs(earlier)
	}
	return wtx.desired, nil
}

// SpecPlan is a speculative plan of a declared workspace's spec.
type SpecPlan struct{}

func (SpecPlan) describe(_ *WorkspaceTx, by Starter) (draft, error) {
	return draft{run: &run.Run{Origin: run.FromAPI, Operation: run.OpDeploy, Mode: run.Speculative, CreatorID: by.id}}, nil
}

func (SpecPlan) inputs(wtx *WorkspaceTx, _ draft) (run.Inputs, error) {
	// A run that the spec itself calls for goes first, so that this plan is the workspace's latest run.
	if err := wtx.Reconcile(); err != nil {
		return run.Inputs{}, err
	}
	if wtx.Blocker != nil {
		return run.Inputs{}, fault.New(fault.Conflict, "workspace %s cannot be planned. %s",
			wtx.Workspace.Name, wtx.Blocker.Message)
	}
	return wtx.desired, nil
}

// DeletePlan is a speculative plan of the destroy that deleting the workspace would start.
type DeletePlan struct{}

// ErrFetching says that a DeletePlan cannot start until the workspace's source has been fetched. That fetch has been
// asked for, so the transaction should commit.
var ErrFetching = errors.New("the workspace's source is being fetched")

func (DeletePlan) describe(_ *WorkspaceTx, by Starter) (draft, error) {
	return draft{run: &run.Run{
		Origin: run.FromAPI, Operation: run.OpDeploy, Mode: run.Speculative, CreatorID: by.id,
		Options: run.Options{Destroy: true}, Comment: "A dry run of a delete.",
	}}, nil
}

func (DeletePlan) inputs(wtx *WorkspaceTx, _ draft) (run.Inputs, error) {
	// The snapshot is that of a delete only for now. Reconcile loads the true snapshot again.
	ws := wtx.Workspace
	actual := ws.Deletion
	ws.Deletion = &workspace.Deletion{}
	err := wtx.loadSnapshot()
	ws.Deletion = actual
	switch {
	case err != nil:
		return run.Inputs{}, err
	case wtx.Blocker == nil:
		return wtx.desired, nil
	case wtx.Blocker.Busy:
		return run.Inputs{}, ErrFetching
	}
	return run.Inputs{}, fault.New(fault.Conflict, "the destroy of workspace %s cannot be planned. %s",
		ws.Name, wtx.Blocker.Message)
}

// Migration moves the workspace's state to the backend of its Inputs.
type Migration struct {
	From   backend.Target
	Inputs run.Inputs
	// DryRun only says what is at the destination.
	DryRun bool
}

func (m Migration) describe(*WorkspaceTx, Starter) (draft, error) {
	return draft{run: &run.Run{
		Origin: run.FromAPI, Operation: run.OpMigrate, Mode: run.Writing, MigrateFrom: &m.From, DryRun: m.DryRun,
	}}, nil
}

func (m Migration) inputs(wtx *WorkspaceTx, _ draft) (run.Inputs, error) {
	return m.Inputs, wtx.Locations().reserveDestination(m.Inputs.Backend)
}
