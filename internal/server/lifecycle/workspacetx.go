package lifecycle

import (
	"context"
	"fmt"
	"slices"

	"furrow/internal/core/access"
	"furrow/internal/core/reconcile"
	"furrow/internal/core/resolve"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/server/authz"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// WorkspaceTx is one locked workspace within one transaction.
type WorkspaceTx struct {
	reconcile.Reconciler
	Env *usecase.Env
	Tx  *store.Tx
	// Sources are the Profiles, Secrets, variables and outputs that the workspace uses.
	Sources resolve.InputSources

	// proposed says that the workspace is a preview's proposal, of which only the runs are saved.
	proposed bool
	// checkLimits are the IDs of the workspace's Profiles that cap checks.
	checkLimits []string
	// inputLinks name everything that was looked for while the inputs were read.
	inputLinks []store.Link
	// inputsProject is the project whose variable sets are in Sources.
	inputsProject string
	// desired are the inputs that Fingerprint stands for.
	desired run.Inputs
	// awaitedReport is the run whose plan must report before the latest copy of the source can be judged.
	awaitedReport string

	// loadedRuns are all the runs that this transaction has in memory, including those that have ended.
	loadedRuns []*run.Run
	// asNeighbour is what other workspaces knew of this workspace when it was locked.
	asNeighbour reconcile.Neighbour
	// storedTraces are the IDs of the runs whose traces the workspace needed when it was locked.
	storedTraces []string
}

func newWorkspaceTx(env *usecase.Env, tx *store.Tx, ws *workspace.Workspace, open []*run.Run) *WorkspaceTx {
	snapshot := reconcile.Snapshot{Workspace: ws, Runs: open, FullPlanInterval: env.FullPlanInterval}
	return &WorkspaceTx{
		Reconciler:   reconcile.Reconciler{Snapshot: snapshot, Now: env.Now()},
		Env:          env,
		Tx:           tx,
		loadedRuns:   slices.Clone(open),
		asNeighbour:  reconcile.AsNeighbour(ws),
		storedTraces: ws.Checks.Traces(),
	}
}

// Change checks the caller's right, locks the workspace, lets fn change it, reconciles it and saves it.
// So a workspace's status always agrees with its runs, and no step waits for the loop.
func Change(
	ctx context.Context, env *usecase.Env, c access.Caller, right access.Right, ref authz.Ref,
	fn func(*WorkspaceTx) error,
) error {
	return env.Store.Update(ctx, func(tx *store.Tx) error {
		ws, err := ref.FindFor(tx, c, right, tx.LockWorkspace)
		if err != nil {
			return err
		}
		return WithLockedWorkspace(env, tx, ws, fn)
	})
}

// WithLockedWorkspace is Change for a workspace that is already locked. fn may be nil.
func WithLockedWorkspace(env *usecase.Env, tx *store.Tx, ws *workspace.Workspace, fn func(*WorkspaceTx) error) error {
	if err := tx.ExpectReconcile(ws); err != nil {
		return fmt.Errorf("read ahead: %w", err)
	}
	open, err := tx.OpenRuns(ws.ID)
	if err != nil {
		return fmt.Errorf("read the open runs: %w", err)
	}
	return withOpenRuns(env, tx, ws, open, fn)
}

func withOpenRuns(
	env *usecase.Env, tx *store.Tx, ws *workspace.Workspace, open []*run.Run, fn func(*WorkspaceTx) error,
) error {
	wtx := newWorkspaceTx(env, tx, ws, open)
	if isNew := ws.Status.Phase == ""; isNew {
		if err := inheritPause(tx, ws, wtx.Now); err != nil {
			return err
		}
	}
	if err := wtx.LoadInputs(); err != nil {
		return err
	}
	if fn != nil {
		if err := fn(wtx); err != nil {
			return err
		}
	}
	if err := wtx.Reconcile(); err != nil {
		return err
	}
	return wtx.save()
}

// Reconcile expires, admits and starts runs until the workspace rests. It saves neither the workspace nor a run.
// Every change ends with it. A use case calls it itself only before it acts on a run or on the lock, because an earlier
// change that has not been reconciled yet may have outdated that run.
func (wtx *WorkspaceTx) Reconcile() error {
	ws := wtx.Workspace
	if ws.Removed {
		return nil
	}
	if wtx.proposed {
		return wtx.expireProposed()
	}
	if err := wtx.hideLateSecrets(); err != nil {
		return err
	}
	if err := wtx.loadSnapshot(); err != nil {
		return err
	}
	if err := wtx.loadStateOwners(); err != nil {
		return err
	}
	if wtx.NeedsRules() {
		if err := wtx.loadRules(); err != nil {
			return err
		}
	}
	err := wtx.Advance(func(r *run.Run) error {
		_, err := wtx.StartRun(byFurrow, decidedRun{r})
		return err
	})
	if err != nil {
		return err
	}
	if wtx.awaitedReport != "" && wtx.OpenRun(wtx.awaitedReport) == nil && !ws.Removed {
		// The plan has just been superseded, and so will never report.
		return wtx.Reconcile()
	}
	wtx.forgetOldCode()
	if wtx.Blocker != nil && wtx.Blocker.Busy && !ws.Removed {
		awaitFetch(ws, wtx.Now)
	}
	return nil
}

// OpenRun returns the open run with the ID, or nil.
func (wtx *WorkspaceTx) OpenRun(id string) *run.Run {
	return findRun(wtx.Runs, id)
}

// Run returns one of the workspace's runs, open or ended. What its methods change is saved with the workspace.
func (wtx *WorkspaceTx) Run(id string) (*run.Run, error) {
	if r := findRun(wtx.loadedRuns, id); r != nil {
		return r, nil
	}
	r, err := wtx.Tx.Run(id)
	if err != nil {
		return nil, fmt.Errorf("read run %s: %w", id, err)
	}
	wtx.loadedRuns = append(wtx.loadedRuns, r)
	return r, nil
}

func findRun(runs []*run.Run, id string) *run.Run {
	i := slices.IndexFunc(runs, func(r *run.Run) bool { return r.ID == id })
	if i < 0 {
		return nil
	}
	return runs[i]
}

// Audit records a change to the workspace.
func (wtx *WorkspaceTx) Audit(c access.Caller, action, format string, args ...any) error {
	ws := wtx.Workspace
	return wtx.Env.RecordAudit(wtx.Tx, c, ws.Scope(), action, ws.Name, fmt.Sprintf(format, args...))
}
