package lifecycle

import (
	"fmt"
	"slices"

	"furrow/internal/core/fault"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/server/store"
)

// fireTriggers starts the runs that follow an apply, in the transaction that ends the apply.
func (wtx *WorkspaceTx) fireTriggers(ended []*run.Run) error {
	i := slices.IndexFunc(ended, firesTriggers)
	if i < 0 {
		return nil
	}
	applied := ended[i]
	triggers, err := wtx.Tx.OutboundTriggers(wtx.Workspace.ID)
	if err != nil {
		return fmt.Errorf("read the run triggers: %w", err)
	}
	for _, t := range triggers {
		damage, err := wtx.Tx.Contain(func() error { return wtx.fireTrigger(t, applied) })
		if err != nil {
			return err
		}
		if damage == nil {
			continue
		}
		warning := "the run trigger " + t.ID + " queued no run, since something that its workspace needs is damaged."
		if err := warnAfterApply(wtx.Tx, applied, warning); err != nil {
			return err
		}
		if err := StopForDamage(wtx.Env, wtx.Tx, t.WorkspaceID, damage); err != nil {
			return err
		}
	}
	return nil
}

func firesTriggers(r *run.Run) bool {
	// Furrow applies an empty plan only to record its inputs.
	return r.Status == run.Applied && !r.Unplanned() && (r.HasChanges || !r.Managed())
}

// fireTrigger starts a run in the trigger's workspace. If that workspace refuses, the apply's log says so.
func (wtx *WorkspaceTx) fireTrigger(t workspace.RunTrigger, applied *run.Run) error {
	ws, err := wtx.Tx.LockWorkspace(t.WorkspaceID)
	if err != nil {
		return fmt.Errorf("lock the workspace of run trigger %s: %w", t.ID, err)
	}
	spec := triggeredRun{comment: fmt.Sprintf("Triggered by %s in workspace %s.", applied.ID, wtx.Workspace.Name)}
	return WithLockedWorkspace(wtx.Env, wtx.Tx, ws, func(next *WorkspaceTx) error {
		if ws.Removed || slices.ContainsFunc(next.Runs, seesLaterApplies) {
			return nil
		}
		_, err := next.StartRun(byFurrow, spec)
		if fault.CodeOf(err) == "" || store.IsDamage(err) {
			return err
		}
		warning := fmt.Sprintf("the run trigger of workspace %s queued no run: %s", ws.Name, fault.Message(err))
		if ws.ProjectID != wtx.Workspace.ProjectID {
			// That workspace may be hidden from those who read this log.
			wtx.Env.Log.Warn("a run trigger queued no run", "workspace", ws.Name, "after", applied.ID, "error", err)
			warning = "the run trigger " + t.ID +
				", of a workspace in another project, queued no run. The server's log says why."
		}
		return warnAfterApply(wtx.Tx, applied, warning)
	})
}

// seesLaterApplies reports whether r is a triggered run that has yet to plan, so that no second one is needed.
func seesLaterApplies(r *run.Run) bool {
	return r.Origin == run.FromRunTrigger && (r.Status == run.Pending || r.Status == run.PlanQueued)
}

func warnAfterApply(tx *store.Tx, applied *run.Run, warning string) error {
	if err := tx.AppendNote(applied.ID, run.ApplyPhase, "Warning: "+warning); err != nil {
		return fmt.Errorf("add a warning to the log of %s: %w", applied.ID, err)
	}
	return nil
}

// triggeredRun is the run of a workspace's uploaded configuration that follows an apply in another workspace.
type triggeredRun struct{ comment string }

func (s triggeredRun) describe(wtx *WorkspaceTx, by Starter) (draft, error) {
	ws := wtx.Workspace
	if ws.Halted() {
		return draft{}, fault.New(fault.Conflict, "%s", ws.PauseAdvice())
	}
	versionID, err := triggeredVersion(wtx)
	if err != nil {
		return draft{}, err
	}
	req := RunRequest{ConfigVersionID: versionID, Comment: s.comment, AutoApply: &ws.Settings.AutoApplyTriggered}
	d, err := UploadRun{req}.describe(wtx, by)
	if err != nil {
		return draft{}, err
	}
	d.run.Origin = run.FromRunTrigger
	return d, nil
}

func (triggeredRun) inputs(wtx *WorkspaceTx, d draft) (run.Inputs, error) {
	return UploadRun{}.inputs(wtx, d)
}

// triggeredVersion returns the ID of the configuration version that a triggered run uses.
func triggeredVersion(wtx *WorkspaceTx) (string, error) {
	ws := wtx.Workspace
	latest, err := findUpload(wtx.Tx, ws, ws.ConfigVersionID)
	if err != nil {
		return "", err
	}
	if !latest.ByCLI {
		return latest.ID, nil
	}
	// What a CLI last uploaded may be a query, or a plan that its user turned down.
	if ws.Applied != nil {
		last, err := wtx.Run(ws.Applied.RunID)
		if err != nil {
			return "", err
		}
		if last.ConfigVersionID != "" {
			return last.ConfigVersionID, nil
		}
	}
	return "", fault.New(fault.Conflict, "no uploaded configuration is applied there")
}
