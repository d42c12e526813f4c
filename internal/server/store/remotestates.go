package store

import (
	"slices"
	"strconv"
	"time"

	"furrow/internal/core/ident"
	"furrow/internal/core/workspace"
)

// ToState leads to a state that a workspace's plans read. Its name is a hash, as a configuration can compute any text.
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

// KnownLocation is StateLocation, with no query if the transaction has read the workspace.
func (tx *Tx) KnownLocation(workspaceID string) (string, error) {
	if claim, known := tx.locations[workspaceID]; known {
		return claim, nil
	}
	return tx.StateLocation(workspaceID)
}

// readersOf selects the other workspaces that read a state: by any name of its owner, or at the claimed location.
func readersOf(owner *workspace.Workspace, claim string) (condition string, args []any) {
	targets := []string{linkToNamedState(owner.Name).Name, linkToClaimedState(claim).Name}
	for _, name := range owner.Naming.Former {
		targets = append(targets, linkToNamedState(name).Name)
	}
	where := binding(owner.OrgID, string(ToState), owner.ID)
	list := where.list(targets)
	return `id <> $3 AND id IN (SELECT workspace_id FROM links WHERE org_id = $1 AND kind = $2 AND name IN ` + list + `)`,
		where.args
}

// StateReaders reads the workspaces whose plans read, or try to read, the state of owner, which is at claim.
func (tx *Tx) StateReaders(owner *workspace.Workspace, claim string) ([]*workspace.Workspace, error) {
	condition, args := readersOf(owner, claim)
	return tx.workspaces(condition+` ORDER BY name`, args...)
}

// WakeStateReaders makes due those of StateReaders that are not current.
func (tx *Tx) WakeStateReaders(owner *workspace.Workspace, claim string, now time.Time) error {
	tx.notify(TopicDue)
	condition, args := readersOf(owner, claim)
	args = append(args, now.UnixMilli())
	return tx.exec(`UPDATE workspaces SET due_at = $`+strconv.Itoa(len(args))+` WHERE NOT is_current AND `+condition,
		args...)
}

// WorkspacesOnceNamed reads the organization's workspaces to which one of the names still leads after a rename.
func (tx *Tx) WorkspacesOnceNamed(orgID string, names []string) ([]*workspace.Workspace, error) {
	if len(names) == 0 {
		return nil, nil
	}
	where := binding(orgID, string(ToFormerName))
	list := where.list(names)
	return tx.workspaces(
		`id IN (SELECT workspace_id FROM links WHERE org_id = $1 AND kind = $2 AND name IN `+list+`)`, where.args...)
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
