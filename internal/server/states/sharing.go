package states

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/ptr"
	"furrow/internal/core/search"
	"furrow/internal/core/workspace"
	"furrow/internal/server/authz"
	"furrow/internal/server/lifecycle"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
	"furrow/internal/server/views"
)

// Consumers reads a part of the workspaces whose runs may read a workspace's state.
func (s *Service) Consumers(
	ctx context.Context, c access.Caller, ref authz.Ref, offset, limit int,
) (usecase.Slice[views.Workspace], error) {
	return authz.ReadWorkspace(ctx, s.Env, c, ref,
		func(tx *store.Tx, ws *workspace.Workspace) (usecase.Slice[views.Workspace], error) {
			return consumersOf(tx, c, ws, offset, limit)
		})
}

func consumersOf(
	tx *store.Tx, c access.Caller, ws *workspace.Workspace, offset, limit int,
) (none usecase.Slice[views.Workspace], err error) {
	q := search.WorkspaceQuery{Offset: offset, Limit: limit}
	q.ExceptID = ws.ID
	switch audience := ws.Audience(); {
	case audience == workspace.WholeProject:
		q.ProjectID = ws.ProjectID
	case audience == workspace.WholeOrganization:
		// Every other workspace matches.
	case ws.Spec.ShareState != nil && len(ws.Spec.ShareState.Workspaces) > 0:
		q.Names = ws.Spec.ShareState.Workspaces
	case ws.Spec.ShareState == nil && len(ws.Settings.ConsumerIDs) > 0:
		q.IDs = ws.Settings.ConsumerIDs
	default:
		return none, nil
	}
	org, err := tx.Organization(ws.OrgID)
	if err != nil {
		return none, fmt.Errorf("read the organization: %w", err)
	}
	return views.SearchWorkspaces(tx, c, org, q)
}

// Sharing reads whom a workspace shares its state with. Workspaces that the caller may not read are left out.
func (s *Service) Sharing(ctx context.Context, c access.Caller, ref authz.Ref) (workspace.Sharing, error) {
	return authz.ReadWorkspace(ctx, s.Env, c, ref, func(tx *store.Tx, ws *workspace.Workspace) (workspace.Sharing, error) {
		return sharingOf(tx, c, ws)
	})
}

func sharingOf(tx *store.Tx, c access.Caller, ws *workspace.Workspace) (workspace.Sharing, error) {
	sharing := ptr.Deref(ws.Spec.ShareState, workspace.Sharing{With: ws.Settings.Audience})
	if ws.Spec.ShareState != nil || sharing.With != "" {
		return sharing, nil
	}
	consumers, err := consumersOf(tx, c, ws, 0, workspace.MaxConsumers)
	for _, consumer := range consumers.Items {
		sharing.Workspaces = append(sharing.Workspaces, consumer.Name)
	}
	return sharing, err
}

// SharingChange changes whom a workspace shares its state with.
type SharingChange struct {
	// Audience, if given, replaces the audience. The empty audience shares only with the listed workspaces.
	Audience *workspace.Audience
	// Clear first empties the list of workspaces.
	Clear       bool
	Add, Remove []authz.Ref
}

// Share changes whom a workspace shares its state with, and returns the outcome.
func (s *Service) Share(
	ctx context.Context, c access.Caller, ref authz.Ref, change SharingChange,
) (sharing workspace.Sharing, err error) {
	err = lifecycle.Change(ctx, s.Env, c, access.Admin, ref, func(wtx *lifecycle.WorkspaceTx) error {
		ws := wtx.Workspace
		audience := ptr.Deref(change.Audience, ws.Settings.Audience)
		if err := ws.SharingIsDeclared(); err != nil {
			return err
		}
		if err := fault.OneOf(audience, workspace.WholeProject, workspace.WholeOrganization); err != nil {
			return err
		}
		if audience != "" && len(change.Add)+len(change.Remove) > 0 {
			return fault.New(fault.Invalid,
				"workspace %s shares its state with its whole %s, so a list of workspaces would have no effect; stop that first",
				ws.Name, audience)
		}
		added, err := consumerIDs(wtx, c, change.Add)
		if err != nil {
			return err
		}
		removed, err := consumerIDs(wtx, c, change.Remove)
		if err != nil {
			return err
		}
		kept, err := wtx.Tx.LivingWorkspaces(ws.Settings.ConsumerIDs)
		if err != nil {
			return fmt.Errorf("read the present consumers: %w", err)
		}
		ids := slices.DeleteFunc(kept, func(id string) bool { return change.Clear || slices.Contains(removed, id) })
		if err := ws.Share(audience, append(ids, added...)); err != nil {
			return err
		}
		sharing, err = sharingOf(wtx.Tx, c, ws)
		if err != nil {
			return err
		}
		with := cmp.Or(string(sharing.With), strings.Join(sharing.Workspaces, ", "), "nobody")
		return wtx.Audit(c, "workspace.share", "with %s", with)
	})
	return sharing, err
}

// consumerIDs finds workspaces of the same organization that the caller may read.
func consumerIDs(wtx *lifecycle.WorkspaceTx, c access.Caller, refs []authz.Ref) (ids []string, err error) {
	if len(refs) > workspace.MaxConsumers {
		return nil, fault.New(fault.Invalid, "one request may name %d workspaces", workspace.MaxConsumers)
	}
	for _, ref := range refs {
		consumer, err := ref.FindFor(wtx.Tx, c, access.Read, wtx.Tx.Workspace)
		if err != nil {
			return nil, err
		}
		if consumer.OrgID != wtx.Workspace.OrgID {
			return nil, fault.New(fault.Invalid, "workspace %s is in another organization, and state is shared only within one",
				consumer.Name)
		}
		ids = append(ids, consumer.ID)
	}
	return ids, nil
}
