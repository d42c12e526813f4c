package workspaces

import (
	"cmp"
	"context"
	"fmt"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/server/authz"
	"furrow/internal/server/lifecycle"
	"furrow/internal/server/store"
)

// Forget removes a workspace as HCP Terraform does: nothing is destroyed, and its state versions are kept.
// Without force, it must be unlocked and manage nothing.
func (s *Service) Forget(ctx context.Context, c access.Caller, ref authz.Ref, force bool) error {
	return lifecycle.Change(ctx, s.Env, c, access.Admin, ref, func(wtx *lifecycle.WorkspaceTx) error {
		ws := wtx.Workspace
		switch {
		case ws.Spec.Declared() || ws.Stack != "":
			return fault.New(fault.Conflict,
				"workspace %s is declared, and its document would bring it back with no state; use `furrow delete workspace %[1]s`",
				ws.Name)
		case ws.Hold != nil:
			return fault.New(fault.Conflict, "workspace %s is held. %s", ws.Name, ws.HoldAdvice())
		case force && ws.Restored():
			return ws.OrphanError()
		case !force:
			if err := checkUnused(wtx); err != nil {
				return err
			}
		default:
			if err := authz.MayAbandon(wtx.Tx, c, ws); err != nil {
				return err
			}
		}
		if err := wtx.Remove(); err != nil {
			return fmt.Errorf("remove the workspace: %w", err)
		}
		return wtx.Audit(c, "workspace.forget", "with %d resources; its last state is %s",
			ws.State.Resources, cmp.Or(ws.State.VersionID, "not in Furrow"))
	})
}

// checkUnused returns an error unless forgetting the workspace would leave nothing behind, and stop nothing.
func checkUnused(wtx *lifecycle.WorkspaceTx) error {
	ws := wtx.Workspace
	switch {
	case ws.Lock != nil:
		return ws.LockedError("")
	case ws.Restored():
		return ws.RestoredError()
	case ws.State.HostedEncrypted():
		return fault.New(fault.Conflict,
			"the state of workspace %s is encrypted, so Furrow cannot tell that it is empty; "+
				"see that `state list` shows nothing, then delete with -force",
			ws.Name)
	case !ws.NothingToDestroy():
		// The name is left out, since the client looks for the word "locked".
		return fault.NewConflict(fault.ManagesResources,
			"the workspace still manages resources; destroy them first, or delete with -force to leave them")
	}
	dependents, err := wtx.Tx.Dependents(ws.OrgID, store.Link{Kind: store.ToWorkspace, Name: ws.Name})
	if err != nil {
		return fmt.Errorf("look for dependents: %w", err)
	}
	if len(dependents) > 0 {
		return fault.New(fault.Conflict,
			"other workspaces depend on %s, and would stop without it; see `furrow graph`, or delete with -force", ws.Name)
	}
	return nil
}
