package authz

import (
	"fmt"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/workspace"
	"furrow/internal/server/store"
)

// authorizeRemoteRead is Authorize for a run of another workspace of the organization. Shared state gives that run
// every output. A team's grant of outputs gives it those that are not sensitive. Nothing gives it more.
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

// NotShared is what a run is told of a workspace that it cannot find. Given "not found", its engine
// would try to create the workspace. A wrong name and a state that is not shared look the same.
func NotShared(tx *store.Tx, c access.Caller, name string) error {
	consumer, err := tx.Workspace(c.Run.Workspace)
	if err != nil {
		return fmt.Errorf("read the workspace: %w", err)
	}
	return fault.New(fault.Forbidden,
		"there is no workspace %s that shares its state with %s; check the name, "+
			"or have its admin run `furrow grant set TEAM outputs --workspace %[1]s` for a team that can write %[2]s. "+
			"For sensitive outputs too, they can run `furrow state share %[1]s --add %[2]s` or set spec.shareState",
		name, consumer.Name)
}
