package lifecycle

import (
	"errors"
	"fmt"
	"slices"

	"furrow/internal/core/fault"
	"furrow/internal/core/reconcile"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/server/store"
)

// fireTriggers queues the runs that follow an apply, in the transaction that ends it.
func (wtx *WorkspaceTx) fireTriggers() error {
	i := slices.IndexFunc(wtx.tracked, func(t trackedRun) bool {
		// Furrow applies an empty plan only to record its inputs.
		return t.run.Status == run.Applied && t.stored.Status != run.Applied && !t.run.Unplanned() && (t.run.HasChanges ||
			!t.run.Managed())
	})
	if i < 0 {
		return nil
	}
	applied := wtx.tracked[i].run
	triggers, err := wtx.Tx.OutboundTriggers(wtx.Workspace.ID)
	if err != nil {
		return err
	}
	for _, t := range triggers {
		damage, err := wtx.Tx.Contain(func() error { return wtx.fireTrigger(t, applied) })
		if damage != nil && err == nil {
			warning := "Warning: the run trigger " + t.ID +
				" queued no run, since something that its workspace needs is damaged."
			err = errors.Join(
				wtx.Tx.AppendNote(applied.ID, run.ApplyPhase, warning),
				StopForDamage(wtx.Env, wtx.Tx, t.WorkspaceID, damage),
			)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (wtx *WorkspaceTx) fireTrigger(t workspace.RunTrigger, applied *run.Run) error {
	ws, err := wtx.Tx.LockWorkspace(t.WorkspaceID)
	if err != nil {
		return err
	}
	return WithLockedWorkspace(wtx.Env, wtx.Tx, ws, func(next *WorkspaceTx) error {
		err := next.runAfter(fmt.Sprintf("Triggered by %s in workspace %s.", applied.ID, wtx.Workspace.Name))
		if fault.CodeOf(err) == "" || store.IsDamage(err) {
			return err
		}
		if ws.ProjectID != wtx.Workspace.ProjectID {
			// That workspace may be hidden from those who read this log.
			wtx.Env.Log.Warn("a run trigger queued no run", "workspace", ws.Name, "after", applied.ID, "error", err)
			return wtx.Tx.AppendNote(
				applied.ID, run.ApplyPhase,
				"Warning: the run trigger "+t.ID+", of a workspace in another project, queued no run. The server's log says why.",
			)
		}
		return wtx.Tx.AppendNote(
			applied.ID, run.ApplyPhase,
			fmt.Sprintf("Warning: the run trigger of workspace %s queued no run: %s", ws.Name, fault.Message(err)),
		)
	})
}

func (wtx *WorkspaceTx) runAfter(comment string) error {
	// One that has yet to plan will see this apply too.
	if wtx.Workspace.Removed || slices.ContainsFunc(wtx.Runs, func(r *run.Run) bool {
		return r.Origin == run.FromRunTrigger && (r.Status == run.Pending || r.Status == run.PlanQueued)
	}) {
		return nil
	}
	if wtx.Workspace.Halted() {
		return fault.New(fault.Conflict, "%s", wtx.Workspace.PauseAdvice())
	}
	req := RunRequest{Comment: comment, AutoApply: &wtx.Workspace.Settings.AutoApplyTriggered}
	latest, err := wtx.UploadedConfig(wtx.Workspace.ConfigVersionID)
	if err != nil {
		return err
	}
	// What a CLI last uploaded may be a query, or a plan that its user turned down.
	if latest.ByCLI {
		if wtx.Workspace.Applied != nil {
			last, err := wtx.Tx.Run(wtx.Workspace.Applied.RunID)
			if err != nil {
				return err
			}
			req.ConfigVersionID = last.ConfigVersionID
		}
		if req.ConfigVersionID == "" {
			return fault.New(fault.Conflict, "no uploaded configuration is applied there")
		}
	}
	r, err := wtx.CreateRun(req, reconcile.Actor)
	if err == nil {
		r.Origin = run.FromRunTrigger
	}
	return err
}
