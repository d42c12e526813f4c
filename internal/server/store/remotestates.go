package store

import (
	"slices"
	"time"

	"furrow/internal/core/ident"
	"furrow/internal/core/workspace"
)

// ToState leads to a state that a workspace's plans read. Its name is a hash, since a configuration can compute any text.
const ToState LinkKind = "state"

func linkToNamedState(name string) Link {
	return Link{Kind: ToState, Name: ident.Hash("workspace " + name)}
}

func linkToClaimedState(claim string) Link {
	return Link{Kind: ToState, Name: ident.Hash("place " + claim)}
}

// StateLinks returns a link for each state that the workspace reads.
func StateLinks(ws *workspace.Workspace) (links []Link) {
	names, claims := ws.RemoteStates.Keys()
	for _, name := range names {
		links = append(links, linkToNamedState(name))
	}
	for _, claim := range claims {
		links = append(links, linkToClaimedState(claim))
	}
	return links
}

// ClaimOf is StateLocation, with no query if the transaction has read the workspace.
func (tx *Tx) ClaimOf(workspaceID string) (string, error) {
	if claim, known := tx.locations[workspaceID]; known {
		return claim, nil
	}
	return tx.StateLocation(workspaceID)
}

// readersOf selects the other workspaces that read a state: by its owner's name, or at the claimed location.
func readersOf(owner *workspace.Workspace, claim string) (string, []any) {
	const where = `id IN (SELECT workspace_id FROM links WHERE org_id = $1 AND kind = $2 AND name IN ($3, $4)) AND id <> $5`
	return where, []any{
		owner.OrgID, string(ToState), linkToNamedState(owner.Name).Name, linkToClaimedState(claim).Name, owner.ID,
	}
}

// StateReaders reads the workspaces whose plans read, or try to read, the state of owner, which is at claim.
func (tx *Tx) StateReaders(owner *workspace.Workspace, claim string) ([]*workspace.Workspace, error) {
	where, args := readersOf(owner, claim)
	return tx.workspaces(where+` ORDER BY name`, args...)
}

// WakeStateReaders makes due those of StateReaders that are not current.
func (tx *Tx) WakeStateReaders(owner *workspace.Workspace, claim string, now time.Time) error {
	tx.notify(TopicDue)
	where, args := readersOf(owner, claim)
	return tx.exec(`UPDATE workspaces SET due_at = $6 WHERE NOT is_current AND `+where, append(args, now.UnixMilli())...)
}

// WorkspacesClaiming reads the organization's workspaces that keep their state at one of the locations.
func (tx *Tx) WorkspacesClaiming(orgID string, claims []string) (all []*workspace.Workspace, err error) {
	for chunk := range slices.Chunk(claims, 500) {
		where := binding(orgID)
		list := where.list(chunk)
		some, err := tx.workspaces(`state_location IN `+list+` AND org_id = $1`, where.args...)
		if err != nil {
			return nil, err
		}
		all = append(all, some...)
	}
	return all, nil
}
