package lifecycle

import (
	"fmt"

	"furrow/internal/core/reconcile"
	"furrow/internal/core/workspace"
	"furrow/internal/server/inputs"
	"furrow/internal/server/store"
)

// loadStateOwners reads the workspaces whose state this one reads, if a run may have to wait for them.
func (wtx *WorkspaceTx) loadStateOwners() error {
	wtx.StateOwners = nil
	if !wtx.NeedsStateOwners() {
		return nil
	}
	owners, err := inputs.StateOwners(wtx.Tx, wtx.Workspace)
	if err != nil {
		return err
	}
	for _, found := range owners {
		owner := reconcile.AsStateOwner(found.Workspace, found.Address)
		if owner.WillChange {
			owner.InCycle, err = waitsFor(wtx.Tx, found.Workspace, wtx.Workspace.ID)
			if err != nil {
				return err
			}
		}
		wtx.StateOwners = append(wtx.StateOwners, owner)
	}
	return nil
}

// waitsFor reports whether from would wait for the workspace with the ID, directly or not, while that one has a change
// to apply.
func waitsFor(tx *store.Tx, from *workspace.Workspace, id string) (bool, error) {
	seen := map[string]bool{from.ID: true}
	for queue := []*workspace.Workspace{from}; len(queue) > 0; queue = queue[1:] {
		ws := queue[0]
		upstreams, err := tx.WorkspacesNamed(ws.OrgID, ws.Spec.Upstreams())
		if err != nil {
			return false, fmt.Errorf("read the upstreams of %s: %w", ws.Name, err)
		}
		owners, err := inputs.StateOwners(tx, ws)
		if err != nil {
			return false, err
		}
		for _, owner := range owners {
			if owner.Workspace.ID == id || owner.Workspace.StateWillChange() {
				upstreams = append(upstreams, owner.Workspace)
			}
		}
		for _, up := range upstreams {
			if up.ID == id {
				return true, nil
			}
			if !seen[up.ID] {
				seen[up.ID] = true
				queue = append(queue, up)
			}
		}
	}
	return false, nil
}

// wakeStateReaders tells the readers that wait for this workspace of a change in what they know of it.
// The checks of a workspace that stays current concern none of them.
func (wtx *WorkspaceTx) wakeStateReaders() error {
	ws := wtx.Workspace
	now := reconcile.AsNeighbour(ws)
	if now == wtx.asNeighbour || now.Current && wtx.asNeighbour.Current {
		return nil
	}
	claim, err := wtx.Tx.KnownLocation(ws.ID)
	if err != nil {
		return fmt.Errorf("read the location of the state of %s: %w", ws.Name, err)
	}
	if ws.Removed && ws.State.Pinned != nil {
		claim = ws.State.Pinned.Claim()
	}
	if err := wtx.Tx.WakeStateReaders(ws, claim, wtx.Now); err != nil {
		return fmt.Errorf("wake the readers of the state of %s: %w", ws.Name, err)
	}
	return nil
}
