package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"furrow/internal/core/access"
	"furrow/internal/core/reconcile"
	"furrow/internal/core/resolve"
	"furrow/internal/core/run"
	"furrow/internal/core/state"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/authz"
	"furrow/internal/server/blob"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// Change checks the caller's right, locks the workspace, lets fn change it, and reconciles it.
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

// WithLockedWorkspace is change for a workspace that is already locked. fn may be nil.
func WithLockedWorkspace(env *usecase.Env, tx *store.Tx, ws *workspace.Workspace, fn func(*WorkspaceTx) error) error {
	if err := tx.ExpectReconcile(ws); err != nil {
		return err
	}
	runs, err := tx.OpenRuns(ws.ID)
	if err != nil {
		return err
	}
	wtx := &WorkspaceTx{
		Env: env,
		Tx:  tx,
		Reconciler: reconcile.Reconciler{
			Snapshot: reconcile.Snapshot{Workspace: ws, Runs: runs, FullPlanInterval: env.FullPlanInterval},
			Now:      env.Now(),
		},
	}
	wtx.markClean()
	if ws.Status.Phase == "" {
		if err := wtx.inheritPause(); err != nil {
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
	return wtx.ReconcileAndSave()
}

// WorkspaceTx is one locked workspace within one transaction.
type WorkspaceTx struct {
	reconcile.Reconciler
	Env *usecase.Env
	Tx  *store.Tx

	Sources resolve.InputSources
	// checkLimits are the IDs of its profiles that cap checks.
	checkLimits []string
	links       []store.Link
	// setsOf is the project for which the variable sets were read.
	setsOf string
	// Desired are the inputs that Fingerprint stands for.
	Desired run.Inputs

	// Logged is a worker's message, which is in its log already. The server tells any other itself.
	Logged string
	// tracked are the runs that may have changed, with what was last stored of each.
	tracked []trackedRun
	// seen and outputs are what other workspaces last knew of this one.
	seen    reconcile.Neighbour
	outputs state.Outputs
	// replayID and traces are the workspace's replay and traces, as last stored.
	replayID string
	traces   []string
}

type trackedRun struct {
	run    *run.Run
	stored run.Run
}

func (wtx *WorkspaceTx) markClean() {
	wtx.seen = reconcile.AsNeighbour(wtx.Workspace)
	wtx.outputs = wtx.Workspace.OutputsForDependents()
	wtx.tracked = nil
	wtx.replayID = wtx.Workspace.Checks.Current.ReplayID()
	wtx.traces = wtx.Workspace.Checks.Traces()
	for _, r := range wtx.Runs {
		wtx.tracked = append(wtx.tracked, trackedRun{r, *r})
	}
}

// OpenRun returns the open run with the ID, or nil.
func (wtx *WorkspaceTx) OpenRun(id string) *run.Run {
	if i := slices.IndexFunc(wtx.Runs, func(r *run.Run) bool { return r.ID == id }); i >= 0 {
		return wtx.Runs[i]
	}
	return nil
}

// ReconcileAndSave reconciles the workspace and stores all that has changed.
func (wtx *WorkspaceTx) ReconcileAndSave() error {
	if !wtx.Workspace.Removed {
		if err := noteLateSecrets(wtx); err != nil {
			return err
		}
		if err := wtx.advance(); err != nil {
			return err
		}
	}
	for _, t := range wtx.tracked {
		if err := wtx.saveRun(t.run, &t.stored); err != nil {
			return err
		}
	}
	for _, save := range []func() error{wtx.saveReplay, wtx.saveWorkspace, wtx.queueEvents, wtx.fireTriggers} {
		if err := save(); err != nil {
			return err
		}
	}
	wtx.count()
	wtx.Started = nil
	wtx.Events = nil
	wtx.Checked = nil
	wtx.BlindSpots = 0
	wtx.markClean()
	return nil
}

func (wtx *WorkspaceTx) advance() error {
	if err := wtx.LoadSnapshot(); err != nil {
		return err
	}
	if wtx.NeedsRules() {
		if err := wtx.loadRules(); err != nil {
			return err
		}
	}
	if err := wtx.Advance(); err != nil {
		return err
	}
	if wtx.Blocker != nil && wtx.Blocker.Busy && (wtx.Workspace.DueAt.IsZero() ||
		wtx.Workspace.DueAt.Sub(wtx.Now) > time.Minute) && !wtx.Workspace.Removed {
		// The fetch wakes its users, unless its source was dropped just as this one took it up.
		wtx.Workspace.DueAt = wtx.Now.Add(time.Minute)
	}
	for _, r := range wtx.Started {
		in := wtx.Desired
		if earlier := wtx.Repeats(r); earlier != "" {
			var err error
			in, err = wtx.reuse(earlier)
			if err != nil {
				return err
			}
		}
		if err := wtx.storeInputs(r, in); err != nil {
			return err
		}
	}
	return nil
}

// saveRun stores a changed run, and keeps its job, log and blobs in step with its status.
func (wtx *WorkspaceTx) saveRun(r, stored *run.Run) error {
	if reflect.DeepEqual(r, stored) {
		return nil
	}
	if err := wtx.Tx.SaveRun(r); err != nil {
		return err
	}
	if err := SaveStages(wtx.Tx, r, stored); err != nil || len(r.Timeline) == len(stored.Timeline) {
		return err
	}
	if _, queued := r.Queued(); queued {
		return wtx.QueueJob(r)
	}
	if r.Status == run.Planning || r.Status == run.Applying {
		return nil
	}
	if err := wtx.dropJob(r.ID); err != nil || !r.Done() {
		return err
	}
	wtx.countEnd(r)
	if r.Message != "" && r.Message != wtx.Logged {
		if err := wtx.Tx.AppendNote(r.ID, stored.OpenPhase(), r.Message); err != nil {
			return err
		}
	}
	if r.Encrypted || wtx.Workspace.State.HostedEncrypted() {
		// The plan's JSON holds the whole state in clear, and policies have no more need of it.
		if err := wtx.Tx.DeleteBlob(blob.Artifact(r.ID, protocol.PlanJSON)); err != nil {
			return err
		}
	}
	if r.Operation == run.OpCheck {
		if err := errors.Join(wtx.Tx.DeleteBlob(store.Blob(blob.RunInputs(r.ID))), wtx.dropTrace(r.ID)); err != nil {
			return err
		}
		return wtx.Tx.TrimChecks(wtx.Workspace.ID, reconcile.HistoryLength)
	}
	return errors.Join(
		wtx.Tx.DeleteBlob(blob.Artifact(r.ID, protocol.PlanArchive)),
		wtx.Tx.DeleteBlob(store.Blob(blob.Evidence(r.ID))),
	)
}

// saveWorkspace stores the workspace, and wakes those whom its change concerns.
func (wtx *WorkspaceTx) saveWorkspace() error {
	ws, tx := wtx.Workspace, wtx.Tx
	links, before := wtx.allLinks(), ws.LinkDigest
	ws.LinkDigest = store.DigestLinks(links)
	err := tx.SaveWorkspace(ws)
	if err == nil && ws.Removed {
		err = wtx.afterRemoval()
	}
	var dropped []store.Link
	if err == nil && ws.LinkDigest != before {
		dropped, err = tx.SetLinks(ws, links)
	}
	if err != nil {
		return err
	}
	if err := releaseSources(tx, ws.OrgID, dropped, wtx.Now); err != nil {
		return err
	}
	var upstreams []string
	for _, link := range dropped {
		if link.Kind == store.ToWorkspace {
			upstreams = append(upstreams, link.Name)
		}
	}
	self := store.Link{Kind: store.ToWorkspace, Name: ws.Name}
	news := reconcile.PropagationOf(
		wtx.seen, reconcile.AsNeighbour(ws), !reflect.DeepEqual(wtx.outputs, ws.OutputsForDependents()),
	)
	if news.Invalidate {
		err = tx.Invalidate(ws.OrgID, self, wtx.Now)
	} else if news.Wake {
		err = tx.WakeDependents(ws.OrgID, self, wtx.Now)
	}
	if err != nil {
		return err
	}
	if news.Wake {
		upstreams = append(upstreams, ws.Upstreams()...)
	}
	return tx.WakeDeleting(ws.OrgID, upstreams, wtx.Now)
}

func (wtx *WorkspaceTx) allLinks() []store.Link {
	if wtx.Workspace.Removed {
		return nil
	}
	links := slices.Concat(consumerLinks(wtx.Workspace.Spec), namingLinks(wtx.Workspace), wtx.stalledLinks(), wtx.links)
	if key := wtx.Workspace.WantedPool(); key != "" {
		links = append(links, store.Link{Kind: store.ToPool, Name: key})
	}
	for _, name := range wtx.Workspace.Upstreams() {
		links = append(links, store.Link{Kind: store.ToWorkspace, Name: name})
	}
	return links
}

// afterRemoval frees the state location of a removed workspace, and the documents that were kept for it.
func (wtx *WorkspaceTx) afterRemoval() error {
	if err := wtx.Tx.RecordOrphan(wtx.Workspace); err != nil {
		return err
	}
	if err := wtx.Tx.ClaimLocation(wtx.Workspace.ID, ""); err != nil {
		return err
	}
	return wtx.Env.WorkspaceRemoved(wtx.Tx, wtx.Workspace)
}

// Audit records a change to the workspace.
func (wtx *WorkspaceTx) Audit(c access.Caller, action, format string, args ...any) error {
	return wtx.Env.RecordAudit(wtx.Tx, c, wtx.Workspace.Scope(), action, wtx.Workspace.Name, fmt.Sprintf(format, args...))
}
