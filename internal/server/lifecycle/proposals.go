package lifecycle

import (
	"fmt"
	"slices"

	"furrow/internal/core/preview"
	"furrow/internal/core/reconcile"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/server/blob"
	"furrow/internal/server/inputs"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// A preview's run is filed under the real workspace, whose state and rights it has. But it is started, moved on and
// ended in a WorkspaceTx of the proposed workspace, of which only the run is saved. So nothing that happens to such a
// run can reach the real workspace, and the reconciler never sees it.

// Propose reads all that a workspace would use, apart from its code. It claims the place of the state, so the
// transaction must be rolled back.
func Propose(env *usecase.Env, tx *store.Tx, ws *workspace.Workspace) (*preview.Proposal, error) {
	wtx := newWorkspaceTx(env, tx, ws, nil)
	if err := wtx.LoadInputs(); err != nil {
		return nil, err
	}
	p := &preview.Proposal{Sources: wtx.Sources, ProjectID: ws.ProjectID}
	for _, up := range wtx.Upstreams {
		if up.WentBack {
			p.WentBack = append(p.WentBack, up.Name)
		}
	}
	if ws.Deletion == nil {
		err := wtx.loadCredentials()
		p.Blocker = wtx.CheckBlocker
		return p, err
	}
	if ws.NothingToDestroy() {
		return p, nil
	}
	if err := wtx.loadSnapshot(); err != nil {
		return nil, err
	}
	p.Destroy = &wtx.desired
	// A real delete fetches once more. Its preview does with the copy that there is.
	if wtx.Blocker != nil && (!wtx.Blocker.Busy || wtx.desired.Archive == "") {
		p.Blocker = wtx.Blocker
	}
	return p, nil
}

// proposedTx returns the transaction of a proposed workspace.
func proposedTx(env *usecase.Env, tx *store.Tx, p *preview.Proposal, open []*run.Run) *WorkspaceTx {
	wtx := newWorkspaceTx(env, tx, p.Workspace(), open)
	wtx.proposed = true
	wtx.Sources = p.Sources
	wtx.Sync = p.Sources.Sync()
	for _, name := range p.WentBack {
		wtx.Upstreams = append(wtx.Upstreams, reconcile.Neighbour{Name: name, WentBack: true})
	}
	return wtx
}

// proposedRun is the plan of one of a preview's workspaces.
type proposedRun struct {
	of *preview.Preview
	in run.Inputs
}

func (s proposedRun) describe(wtx *WorkspaceTx, by Starter) (draft, error) {
	return draft{run: &run.Run{
		Origin: run.FromPreview, Operation: run.OpDeploy, Mode: run.Speculative, CreatorID: by.id, PreviewID: s.of.ID,
		Options: run.Options{Destroy: wtx.Workspace.Deletion != nil},
	}}, nil
}

func (s proposedRun) inputs(*WorkspaceTx, draft) (run.Inputs, error) { return s.in, nil }

// StartProposed queues the plan of a proposed workspace, whose preview has checked the right to it.
// It returns the run, and the archives that the run needs.
func StartProposed(
	env *usecase.Env, tx *store.Tx, of *preview.Preview, p *preview.Proposal, in run.Inputs, cause *run.Cause,
) (*run.Run, []string, error) {
	stored, err := tx.LockWorkspace(p.Workspace().ID)
	if err != nil {
		return nil, nil, fmt.Errorf("lock the workspace: %w", err)
	}
	wtx := proposedTx(env, tx, p, nil)
	// An apply may have ended since the preview began, and the state that is planned has that apply's secrets.
	wtx.Workspace.State.VersionID = stored.State.VersionID
	wtx.Workspace.AttemptedRunID = stored.AttemptedRunID
	r, err := wtx.StartRun(Starter{id: of.CreatorID, name: of.CreatedBy}, proposedRun{of, in})
	if err != nil {
		return nil, nil, err
	}
	r.Cause = cause
	r.StateVersionID = stored.State.VersionID
	if err := r.Admit(wtx.Now); err != nil {
		return nil, nil, err
	}
	if _, err := wtx.saveRuns(); err != nil {
		return nil, nil, err
	}
	in, err = optionalInputs(tx, r.ID)
	return r, in.Archives(), err
}

// AbortProposed ends a preview's run at once, unless it has ended.
func AbortProposed(env *usecase.Env, tx *store.Tx, runID, workspaceID, by string) error {
	ws, err := tx.LockWorkspaceOrPlaceholder(workspaceID)
	if err != nil {
		return fmt.Errorf("lock the workspace: %w", err)
	}
	r, err := tx.Run(runID)
	if err != nil || r.Done() {
		return usecase.UnlessDamage(err)
	}
	wtx := newWorkspaceTx(env, tx, ws, []*run.Run{r})
	if err := wtx.Abort(r, by); err != nil {
		return err
	}
	_, err = wtx.saveRuns()
	return err
}

// WithRunOf is WithLockedWorkspace for a change to one run or replay, which may be a preview's run.
func WithRunOf(env *usecase.Env, tx *store.Tx, ws *workspace.Workspace, id string, fn func(*WorkspaceTx) error) error {
	if err := tx.ExpectReconcile(ws); err != nil {
		return fmt.Errorf("read ahead: %w", err)
	}
	open, err := tx.OpenRunsWithPreviews(ws.ID)
	if err != nil {
		return fmt.Errorf("read the open runs: %w", err)
	}
	r := findRun(open, id)
	if r == nil || !r.OfPreview() {
		return withOpenRuns(env, tx, ws, slices.DeleteFunc(open, (*run.Run).OfPreview), fn)
	}
	p, err := blob.Proposal(r.PreviewID, ws.ID).Get(tx)
	if isUnreadable(err) {
		// To report the damage would stop the real workspace. The preview finds it too, once its run has ended.
		return AbortProposed(env, tx, r.ID, ws.ID, reconcile.Actor)
	}
	if err != nil {
		return fmt.Errorf("read the proposal: %w", err)
	}
	wtx := proposedTx(env, tx, p, []*run.Run{r})
	if err := fn(wtx); err != nil {
		return err
	}
	_, err = wtx.saveRuns()
	return err
}

// expireProposed is all the reconciling that a proposed workspace gets: its run may not start in a pool that has
// ceased to admit it.
func (wtx *WorkspaceTx) expireProposed() error {
	poolID, _, err := inputs.RouteToPool(wtx.Tx, wtx.Workspace)
	if err != nil {
		return fmt.Errorf("find the pool: %w", err)
	}
	for _, r := range wtx.Runs {
		if r.Pool != poolID && r.Discardable() {
			return wtx.Expire(r, "The workspace has lost its place in the pool that this run was for.")
		}
	}
	return nil
}

// Fingerprint stands for all of the inputs whose change calls for a new run.
func Fingerprint(env *usecase.Env, in run.Inputs) (string, error) { return fingerprint(env, in) }

// AddStandIn stores the row under which the runs of a workspace that is only proposed are filed. It is removed from the
// start, so it has no name and is in no list.
func AddStandIn(tx *store.Tx, proposed *workspace.Workspace) error {
	standIn := &workspace.Workspace{
		ID: proposed.ID, OrgID: proposed.OrgID, ProjectID: proposed.ProjectID, Name: proposed.Name,
		CreatedAt: proposed.CreatedAt, Spec: workspace.Spec{}.WithDefaults(), Removed: true,
		Status: workspace.Status{Phase: workspace.Ready},
	}
	if err := tx.SaveWorkspace(standIn); err != nil {
		return fmt.Errorf("save the stand-in of %s: %w", proposed.Name, err)
	}
	return nil
}
