package control

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/ident"
	"furrow/internal/core/reconcile"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/server/store"
)

// RunTrigger queues a run in a workspace after each apply in its source.
type RunTrigger = store.RunTrigger

// MaxTriggerSources is how many sources a workspace may have, as in HCP Terraform.
const MaxTriggerSources = 20

// CreateRunTrigger makes a trigger, for an admin of the workspace who may read the source.
func (s *Service) CreateRunTrigger(ctx context.Context, c access.Caller, ref, sourceRef Ref) (t RunTrigger, err error) {
	err = s.store.Update(ctx, func(tx *store.Tx) error {
		ws, err := ref.findFor(tx, c, access.Admin, tx.Workspace)
		if err != nil {
			return err
		}
		source, err := sourceRef.findFor(tx, c, access.Read, tx.Workspace)
		if err != nil {
			return err
		}
		// Two triggers made at once must not close a cycle.
		if err := cmp.Or(tx.LockOrganization(ws.OrgID), checkTrigger(tx, ws, source)); err != nil {
			return err
		}
		t = RunTrigger{ID: ident.New("rt"), WorkspaceID: ws.ID, SourceID: source.ID, WorkspaceName: ws.Name, SourceName: source.Name, CreatedAt: s.Now()}
		return cmp.Or(tx.AddRunTrigger(t), s.audit(tx, c, ws.Scope(), "run-trigger.create", ws.Name, "after "+source.Name))
	})
	return t, err
}

func checkTrigger(tx *store.Tx, ws, source *workspace.Workspace) error {
	inbound, err := tx.InboundTriggers(ws.ID)
	switch err = cmp.Or(err, ws.LocalError(), ws.ModuleError()); {
	case err != nil:
		return err
	case source.OrgID != ws.OrgID:
		return fault.New(fault.Invalid, "workspace %s is in another organization", source.Name)
	case ws.Spec.Declared():
		return fault.New(fault.Invalid, "workspace %s is declared, so Furrow starts its runs; name %s in its varsFrom", ws.Name, source.Name)
	case slices.ContainsFunc(inbound, func(t RunTrigger) bool { return t.SourceID == source.ID }):
		return fault.New(fault.Invalid, "workspace %s already runs after %s", ws.Name, source.Name)
	case len(inbound) >= MaxTriggerSources:
		return fault.New(fault.Invalid, "workspace %s has %d run triggers, which is the limit", ws.Name, len(inbound))
	}
	for above, i := []string{source.ID}, 0; i < len(above); i++ {
		if above[i] == ws.ID {
			return fault.New(fault.Invalid, "workspace %s cannot run after %s: its own applies would then trigger it", ws.Name, source.Name)
		}
		if inbound, err = tx.InboundTriggers(above[i]); err != nil {
			return err
		}
		for _, t := range inbound {
			if !slices.Contains(above, t.SourceID) {
				above = append(above, t.SourceID)
			}
		}
	}
	return nil
}

// RunTriggers lists the triggers that queue runs in a workspace, or else those of its applies
// whose workspace the caller may read.
func (s *Service) RunTriggers(ctx context.Context, c access.Caller, ref Ref, inbound bool) ([]RunTrigger, error) {
	return read(ctx, s, c, ref, func(tx *store.Tx, ws *workspace.Workspace) (visible []RunTrigger, err error) {
		if inbound {
			return tx.InboundTriggers(ws.ID)
		}
		all, err := tx.OutboundTriggers(ws.ID)
		for _, t := range all {
			if _, err := authorizeID(tx, c, access.Read, t.WorkspaceID); unlessDamage(err) == nil {
				visible = append(visible, t)
			} else if fault.CodeOf(err) == "" {
				return nil, err
			}
		}
		return visible, err
	})
}

func findRunTrigger(tx *store.Tx, c access.Caller, right access.Right, id string) (t RunTrigger, ws *workspace.Workspace, err error) {
	if t, err = tx.RunTrigger(id); err == nil {
		ws, err = authorizeID(tx, c, right, t.WorkspaceID)
	}
	return t, ws, named(err, "run trigger %q", id)
}

// RunTrigger reads a trigger.
func (s *Service) RunTrigger(ctx context.Context, c access.Caller, id string) (RunTrigger, error) {
	return view(ctx, s, func(tx *store.Tx) (RunTrigger, error) {
		t, _, err := findRunTrigger(tx, c, access.Read, id)
		return t, err
	})
}

// DeleteRunTrigger deletes a trigger.
func (s *Service) DeleteRunTrigger(ctx context.Context, c access.Caller, id string) error {
	return s.store.Update(ctx, func(tx *store.Tx) error {
		t, ws, err := findRunTrigger(tx, c, access.Admin, id)
		if err != nil {
			return err
		}
		return cmp.Or(tx.DeleteRunTrigger(id), s.audit(tx, c, ws.Scope(), "run-trigger.delete", ws.Name, "after "+t.SourceName))
	})
}

// fireTriggers queues the runs that follow an apply, in the transaction that ends it.
func (u *unit) fireTriggers() error {
	i := slices.IndexFunc(u.tracked, func(t trackedRun) bool {
		// Furrow applies an empty plan only to record its inputs.
		return t.run.Status == run.Applied && t.stored.Status != run.Applied && !t.run.Unplanned() && (t.run.HasChanges || !t.run.Managed())
	})
	if i < 0 {
		return nil
	}
	applied := u.tracked[i].run
	triggers, err := u.tx.OutboundTriggers(u.ws.ID)
	if err != nil {
		return err
	}
	for _, t := range triggers {
		damage, err := u.tx.Contain(func() error { return u.fireTrigger(t, applied) })
		if damage != nil && err == nil {
			warning := "Warning: the run trigger " + t.ID + " queued no run, since something that its workspace needs is damaged."
			err = errors.Join(u.tx.AppendNote(applied.ID, run.ApplyPhase, warning), u.s.stopForDamage(u.tx, t.WorkspaceID, damage))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (u *unit) fireTrigger(t RunTrigger, applied *run.Run) error {
	ws, err := u.tx.LockWorkspace(t.WorkspaceID)
	if err != nil {
		return err
	}
	return u.s.with(u.tx, ws, func(next *unit) error {
		err := next.runAfter(fmt.Sprintf("Triggered by %s in workspace %s.", applied.ID, u.ws.Name))
		if fault.CodeOf(err) == "" || store.IsDamage(err) {
			return err
		}
		if ws.ProjectID != u.ws.ProjectID {
			// That workspace may be hidden from those who read this log.
			u.s.Log.Warn("a run trigger queued no run", "workspace", ws.Name, "after", applied.ID, "error", err)
			return u.tx.AppendNote(applied.ID, run.ApplyPhase, "Warning: the run trigger "+t.ID+", of a workspace in another project, queued no run. The server's log says why.")
		}
		return u.tx.AppendNote(applied.ID, run.ApplyPhase, fmt.Sprintf("Warning: the run trigger of workspace %s queued no run: %v", ws.Name, err))
	})
}

func (u *unit) runAfter(comment string) error {
	// One that has yet to plan will see this apply too.
	if u.ws.Removed || slices.ContainsFunc(u.Runs, func(r *run.Run) bool {
		return r.Origin == run.FromRunTrigger && (r.Status == run.Pending || r.Status == run.PlanQueued)
	}) {
		return nil
	}
	if u.ws.Halted() {
		return fault.New(fault.Conflict, "%s", u.ws.PauseAdvice())
	}
	req := RunRequest{Comment: comment, AutoApply: &u.ws.Settings.AutoApplyTriggered}
	latest, err := u.uploadedConfig(u.ws.ConfigVersionID)
	if err != nil {
		return err
	}
	// What a CLI last uploaded may be a query, or a plan that its user turned down.
	if latest.ByCLI {
		if u.ws.Applied != nil {
			last, err := u.tx.Run(u.ws.Applied.RunID)
			if err != nil {
				return err
			}
			req.ConfigVersionID = last.ConfigVersionID
		}
		if req.ConfigVersionID == "" {
			return fault.New(fault.Conflict, "no uploaded configuration is applied there")
		}
	}
	r, err := u.createRun(req, reconcile.Actor)
	if err == nil {
		r.Origin = run.FromRunTrigger
	}
	return err
}
