package control

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/workspace"
	"furrow/internal/server/store"
)

// authorizeRemoteRead is authorize for the run of another workspace of the organization. Sharing gives it every
// output, and a team's grant of outputs those that are not sensitive. Nothing gives it more.
func authorizeRemoteRead(tx *store.Tx, reader access.Scope, right access.Right, ws *workspace.Workspace) error {
	if ws.Removed || right != access.ReadOutputs && right != access.RevealOutputs {
		return access.ErrHidden
	}
	consumer, err := tx.Workspace(reader.Workspace)
	if err != nil || ws.SharesWith(consumer) {
		return err
	}
	grants, err := tx.GrantsIn(ws.OrgID)
	switch {
	case err != nil:
		return fmt.Errorf("read the grants: %w", err)
	case !access.OutputsReach(grants, ws.Scope(), consumer.Scope()):
		return access.ErrHidden
	case right == access.RevealOutputs:
		return fault.New(fault.Forbidden, "workspace %s does not share its sensitive outputs with %s; "+
			"its admin can run `furrow state share %[1]s --add %[2]s`", ws.Name, consumer.Name)
	}
	return nil
}

// notShared is what a run is told of a workspace that it cannot find. Given "not found", its engine
// would try to create it. A wrong name and a state that is not shared look the same.
func notShared(tx *store.Tx, c access.Caller, name string) error {
	consumer, err := tx.Workspace(c.Run.Workspace)
	if err != nil {
		return err
	}
	return fault.New(fault.Forbidden, "there is no workspace %s that shares its state with %s; check the name, or have its admin run `furrow state share %[1]s --add %[2]s` or set spec.shareState",
		name, consumer.Name)
}

// Consumers reads a part of the workspaces whose runs may read a workspace's state.
func (s *Service) Consumers(ctx context.Context, c access.Caller, ref Ref, offset, limit int) (Slice[Workspace], error) {
	return read(ctx, s, c, ref, func(tx *store.Tx, ws *workspace.Workspace) (Slice[Workspace], error) {
		return consumersOf(tx, c, ws, offset, limit)
	})
}

func consumersOf(tx *store.Tx, c access.Caller, ws *workspace.Workspace, offset, limit int) (none Slice[Workspace], err error) {
	q := WorkspaceQuery{ExceptID: ws.ID, Offset: offset, Limit: limit}
	switch audience := ws.Audience(); {
	case audience == workspace.WholeProject:
		q.ProjectID = ws.ProjectID
	case audience == workspace.WholeOrganization:
	case ws.Spec.ShareState != nil && len(ws.Spec.ShareState.Workspaces) > 0:
		q.Names = ws.Spec.ShareState.Workspaces
	case ws.Spec.ShareState == nil && len(ws.Settings.ConsumerIDs) > 0:
		q.IDs = ws.Settings.ConsumerIDs
	default:
		return none, nil
	}
	org, err := tx.Organization(ws.OrgID)
	if err != nil {
		return none, err
	}
	return searchWorkspaces(tx, c, org, q)
}

// Sharing reads whom a workspace shares its state with. Workspaces that the caller may not read are left out.
func (s *Service) Sharing(ctx context.Context, c access.Caller, ref Ref) (workspace.Sharing, error) {
	return read(ctx, s, c, ref, func(tx *store.Tx, ws *workspace.Workspace) (workspace.Sharing, error) { return sharingOf(tx, c, ws) })
}

func sharingOf(tx *store.Tx, c access.Caller, ws *workspace.Workspace) (workspace.Sharing, error) {
	sharing := *cmp.Or(ws.Spec.ShareState, &workspace.Sharing{With: ws.Settings.Audience})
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
	// Audience, if given, replaces the audience. An empty one is none.
	Audience *workspace.Audience
	// Clear first empties the list of workspaces.
	Clear       bool
	Add, Remove []Ref
}

// Share changes whom a workspace shares its state with, and returns the outcome.
func (s *Service) Share(ctx context.Context, c access.Caller, ref Ref, change SharingChange) (sharing workspace.Sharing, err error) {
	err = s.change(ctx, c, access.Admin, ref, func(u *unit) error {
		ws := u.ws
		audience := *cmp.Or(change.Audience, &ws.Settings.Audience)
		if err := cmp.Or(ws.SharingIsDeclared(), fault.OneOf(audience, workspace.WholeProject, workspace.WholeOrganization)); err != nil {
			return err
		}
		if audience != "" && len(change.Add)+len(change.Remove) > 0 {
			return fault.New(fault.Invalid, "workspace %s shares its state with its whole %s, so a list of workspaces would have no effect; stop that first", ws.Name, audience)
		}
		added, errAdd := u.consumerIDs(c, change.Add)
		removed, errRemove := u.consumerIDs(c, change.Remove)
		kept, errKept := u.tx.LivingWorkspaces(ws.Settings.ConsumerIDs)
		if err := cmp.Or(errAdd, errRemove, errKept); err != nil {
			return err
		}
		ids := slices.DeleteFunc(kept, func(id string) bool { return change.Clear || slices.Contains(removed, id) })
		if err := ws.Share(audience, append(ids, added...)); err != nil {
			return err
		}
		if sharing, err = sharingOf(u.tx, c, ws); err != nil {
			return err
		}
		return u.audit(c, "workspace.share", "with %s", cmp.Or(string(sharing.With), strings.Join(sharing.Workspaces, ", "), "nobody"))
	})
	return sharing, err
}

// consumerIDs finds workspaces of the same organization that the caller may read.
func (u *unit) consumerIDs(c access.Caller, refs []Ref) (ids []string, err error) {
	if len(refs) > workspace.MaxConsumers {
		return nil, fault.New(fault.Invalid, "one request may name %d workspaces", workspace.MaxConsumers)
	}
	for _, ref := range refs {
		consumer, err := ref.findFor(u.tx, c, access.Read, u.tx.Workspace)
		if err != nil {
			return nil, err
		}
		if consumer.OrgID != u.ws.OrgID {
			return nil, fault.New(fault.Invalid, "workspace %s is in another organization, and state is shared only within one", consumer.Name)
		}
		ids = append(ids, consumer.ID)
	}
	return ids, nil
}
