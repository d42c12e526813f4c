package runs

import (
	"context"
	"fmt"
	"slices"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/ident"
	"furrow/internal/core/workspace"
	"furrow/internal/server/authz"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// maxTriggerSources is how many sources a workspace may have, as in HCP Terraform.
const maxTriggerSources = 20

// CreateRunTrigger makes a trigger, for an admin of the workspace who may read the source.
func (s *Service) CreateRunTrigger(
	ctx context.Context, c access.Caller, ref, sourceRef authz.Ref,
) (t workspace.RunTrigger, err error) {
	err = s.Store.Update(ctx, func(tx *store.Tx) error {
		ws, err := ref.FindFor(tx, c, access.Admin, tx.Workspace)
		if err != nil {
			return err
		}
		source, err := sourceRef.FindFor(tx, c, access.Read, tx.Workspace)
		if err != nil {
			return err
		}
		// Two triggers made at once must not close a cycle.
		if err := tx.LockOrganization(ws.OrgID); err != nil {
			return fmt.Errorf("lock the organization: %w", err)
		}
		if err := checkTrigger(tx, ws, source); err != nil {
			return err
		}
		t = workspace.RunTrigger{
			ID:            ident.New("rt"),
			WorkspaceID:   ws.ID,
			SourceID:      source.ID,
			WorkspaceName: ws.Name,
			SourceName:    source.Name,
			CreatedAt:     s.Now(),
		}
		if err := tx.AddRunTrigger(t); err != nil {
			return fmt.Errorf("save the trigger: %w", err)
		}
		return s.RecordAudit(tx, c, ws.Scope(), "run-trigger.create", ws.Name, "after "+source.Name)
	})
	return t, err
}

func checkTrigger(tx *store.Tx, ws, source *workspace.Workspace) error {
	inbound, err := tx.InboundTriggers(ws.ID)
	if err != nil {
		return fmt.Errorf("read the workspace's triggers: %w", err)
	}
	if err := ws.LocalError(); err != nil {
		return err
	}
	if err := ws.ModuleError(); err != nil {
		return err
	}
	switch {
	case source.OrgID != ws.OrgID:
		return fault.New(fault.Invalid, "workspace %s is in another organization", source.Name)
	case ws.Spec.Declared():
		return fault.New(fault.Invalid, "workspace %s is declared, so Furrow starts its runs; name %s in its varsFrom",
			ws.Name, source.Name)
	case slices.ContainsFunc(inbound, func(t workspace.RunTrigger) bool { return t.SourceID == source.ID }):
		return fault.New(fault.Invalid, "workspace %s already runs after %s", ws.Name, source.Name)
	case len(inbound) >= maxTriggerSources:
		return fault.New(fault.Invalid, "workspace %s has %d run triggers, which is the limit", ws.Name, len(inbound))
	}
	return checkNoCycle(tx, ws, source)
}

// checkNoCycle refuses a source that the workspace triggers, directly or through other workspaces.
func checkNoCycle(tx *store.Tx, ws, source *workspace.Workspace) error {
	above := []string{source.ID}
	for i := 0; i < len(above); i++ {
		if above[i] == ws.ID {
			return fault.New(fault.Invalid, "workspace %s cannot run after %s: its own applies would then trigger it",
				ws.Name, source.Name)
		}
		inbound, err := tx.InboundTriggers(above[i])
		if err != nil {
			return fmt.Errorf("look for a cycle of triggers: %w", err)
		}
		for _, t := range inbound {
			if !slices.Contains(above, t.SourceID) {
				above = append(above, t.SourceID)
			}
		}
	}
	return nil
}

// RunTriggers lists the triggers that queue runs in a workspace. Without inbound, it lists the triggers that the
// workspace's applies fire, in the workspaces that the caller may read.
func (s *Service) RunTriggers(
	ctx context.Context, c access.Caller, ref authz.Ref, inbound bool,
) ([]workspace.RunTrigger, error) {
	return authz.ReadWorkspace(ctx, s.Env, c, ref,
		func(tx *store.Tx, ws *workspace.Workspace) (visible []workspace.RunTrigger, err error) {
			if inbound {
				return tx.InboundTriggers(ws.ID)
			}
			all, err := tx.OutboundTriggers(ws.ID)
			if err != nil {
				return nil, fmt.Errorf("read the workspace's triggers: %w", err)
			}
			for _, t := range all {
				_, err := authz.AuthorizeID(tx, c, access.Read, t.WorkspaceID)
				switch {
				case err == nil || store.IsDamage(err):
					visible = append(visible, t)
				case fault.CodeOf(err) == "":
					return nil, err
				}
			}
			return visible, nil
		})
}

func findRunTrigger(
	tx *store.Tx, c access.Caller, right access.Right, id string,
) (t workspace.RunTrigger, ws *workspace.Workspace, err error) {
	t, err = tx.RunTrigger(id)
	if err == nil {
		ws, err = authz.AuthorizeID(tx, c, right, t.WorkspaceID)
	}
	return t, ws, authz.NameNotFound(err, "run trigger %q", id)
}

// RunTrigger reads a trigger.
func (s *Service) RunTrigger(ctx context.Context, c access.Caller, id string) (workspace.RunTrigger, error) {
	return usecase.View(ctx, s.Env, func(tx *store.Tx) (workspace.RunTrigger, error) {
		t, _, err := findRunTrigger(tx, c, access.Read, id)
		return t, err
	})
}

// DeleteRunTrigger deletes a trigger.
func (s *Service) DeleteRunTrigger(ctx context.Context, c access.Caller, id string) error {
	return s.Store.Update(ctx, func(tx *store.Tx) error {
		t, ws, err := findRunTrigger(tx, c, access.Admin, id)
		if err != nil {
			return err
		}
		if err := tx.DeleteRunTrigger(id); err != nil {
			return fmt.Errorf("delete the trigger: %w", err)
		}
		return s.RecordAudit(tx, c, ws.Scope(), "run-trigger.delete", ws.Name, "after "+t.SourceName)
	})
}
