package documents

import (
	"context"
	"fmt"
	"slices"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/authz"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
	"furrow/internal/server/views"
)

// CancelDelete calls off the delete of a workspace, or of a stack and its workspaces.
func (s *Service) CancelDelete(
	ctx context.Context, c access.Caller, orgName string, kind protocol.Kind, name string,
) (resp protocol.CancelDeleteResponse, err error) {
	err = s.Store.Update(ctx, func(tx *store.Tx) error {
		b, err := beginBatch(s.Env, tx, c, orgName)
		if err != nil {
			return err
		}
		d := newDeleter(b)
		var destroying []string
		if kind == protocol.KindStack {
			destroying, err = d.cancelStackDelete(name)
		} else {
			err = d.cancelWorkspaceDelete(authz.Ref{Org: orgName, Name: name})
		}
		if err != nil {
			return err
		}
		resp = protocol.CancelDeleteResponse{Destroying: destroying, Warnings: d.warnings}
		return d.reconcileTouched()
	})
	return resp, err
}

func (d *deleter) cancelWorkspaceDelete(ref authz.Ref) error {
	ws, err := ref.FindFor(d.tx, d.caller, access.Admin, d.tx.LockWorkspace)
	if err != nil {
		return err
	}
	if ws.Deletion == nil {
		return fault.New(fault.Conflict, "workspace %s is not being deleted, so there is nothing to call off", ws.Name)
	}
	running, err := runningDestroy(d.tx, ws)
	if err != nil {
		return err
	}
	if running != "" {
		return fault.New(fault.Conflict, "%s", running)
	}
	if ws.Stack != "" {
		stack, err := usecase.Optional(d.tx.LockDocument(d.orgID, protocol.KindStack, ws.Stack))
		if err != nil {
			return fmt.Errorf("lock the document: %w", err)
		}
		if stack != nil && stack.Deleting {
			// The stack must outlive each of its workspaces.
			stack.Deleting = false
			d.warn("stack %s stays too, but the deletes of its other workspaces go on; "+
				"`furrow delete stack %[1]s --cancel` calls them all off", ws.Stack)
			if err := d.tx.SaveDocument(stack); err != nil {
				return fmt.Errorf("save the document: %w", err)
			}
		}
	}
	return d.callOff(ws)
}

// cancelStackDelete calls off all that it can, and returns the workspaces whose destroy is already running.
func (d *deleter) cancelStackDelete(name string) (destroying []string, err error) {
	stack, err := authz.DocumentFor(d.tx, d.caller, d.orgID, protocol.KindStack, name, d.tx.LockDocument)
	if err != nil {
		return nil, err
	}
	children, err := d.tx.StackWorkspaces(d.orgID, name)
	if err != nil {
		return nil, fmt.Errorf("list the stack's workspaces: %w", err)
	}
	found := stack.Deleting
	for _, child := range children {
		ws, err := d.tx.LockWorkspace(child.ID)
		if err != nil {
			return nil, fmt.Errorf("lock the workspace: %w", err)
		}
		what := ws.Name + ", to call off its delete"
		if err := d.require(protocol.KindWorkspace, what, access.Admin, ws.Scope()); err != nil {
			return nil, err
		}
		if ws.Deletion == nil || ws.Removed {
			continue
		}
		found = true
		running, err := runningDestroy(d.tx, ws)
		if err != nil {
			return nil, err
		}
		if running != "" {
			destroying = append(destroying, ws.Name)
			d.warn("%s", running)
		} else if err := d.callOff(ws); err != nil {
			return nil, err
		}
	}
	if !found {
		return nil, fault.New(fault.Conflict, "stack %s is not being deleted, so there is nothing to call off", name)
	}
	for _, declared := range stack.Spec.Stack.Workspaces {
		if slices.ContainsFunc(children, func(ws *workspace.Workspace) bool { return ws.Name == declared.Name }) {
			continue
		}
		// A workspace that a prune spared has left the stack, and still exists.
		spared, err := views.ReadableNamed(d.tx, d.caller, d.orgID, []string{declared.Name})
		if err != nil {
			return nil, err
		}
		effect := "creates it again"
		if len(spared) > 0 {
			effect = "takes it back"
		}
		d.warn("workspace %s is no longer in the stack; applying the stack's document %s", declared.Name, effect)
	}
	stack.Deleting = false
	if err := d.tx.SaveDocument(stack); err != nil {
		return nil, fmt.Errorf("save the document: %w", err)
	}
	return destroying, d.audit(d.orgScope(), "stack.cancel-delete", name, "")
}

// runningDestroy says why it is too late to call off the workspace's delete, or returns "" if it is not.
func runningDestroy(tx *store.Tx, ws *workspace.Workspace) (string, error) {
	runs, err := tx.OpenRuns(ws.ID)
	if err != nil {
		return "", fmt.Errorf("list the open runs: %w", err)
	}
	for _, r := range runs {
		if r.TearingDown() {
			return "workspace " + ws.Name +
				" is being destroyed now; to keep what is left, interrupt that with `furrow cancel " + r.ID +
				"`, and once it has stopped, run " + ws.CancelDeleteCommand(), nil
		}
	}
	return "", nil
}

func (d *deleter) callOff(ws *workspace.Workspace) error {
	if ws.Deletion.Gated {
		d.warn("workspace %s was pruned or dropped from its stack; declare it again, or the next such apply deletes it",
			ws.Name)
	}
	if ws.Deletion.Begun && ws.Spec.Declared() {
		d.warn("the destroy of %s had begun; its next apply creates again whatever is gone", ws.Name)
	}
	ws.CancelDelete()
	if err := d.audit(ws.Scope(), "workspace.cancel-delete", ws.Name, ""); err != nil {
		return err
	}
	return d.touch(ws)
}
