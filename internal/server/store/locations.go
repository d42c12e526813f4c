package store

import "furrow/internal/core/workspace"

// HasClaimed reports whether a workspace that the transaction has read is known to hold a state location.
func (tx *Tx) HasClaimed(id, location string) bool {
	claimed, known := tx.locations[id]
	return known && claimed == location
}

// DestinationOwner finds the other workspace whose state is being copied to a location.
func (tx *Tx) DestinationOwner(location, exceptID string) (*workspace.Workspace, error) {
	return first(tx.workspaces(`state_destination = $1 AND id <> $2 AND name IS NOT NULL`, location, exceptID))
}

// ReserveDestination records the location that a locked workspace's state is being copied to. "" is none.
func (tx *Tx) ReserveDestination(id, location string) error {
	return tx.exec(`UPDATE workspaces SET state_destination = $2 WHERE id = $1`, id, nullable(location))
}
