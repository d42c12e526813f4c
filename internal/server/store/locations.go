package store

import (
	"database/sql"

	"furrow/internal/core/workspace"
)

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

// LocationOwner finds the other workspace that has claimed a state location.
func (tx *Tx) LocationOwner(location, exceptID string) (*workspace.Workspace, error) {
	return first(tx.workspaces(`state_location = $1 AND id <> $2`, location, exceptID))
}

// ClaimLocation reserves a state location for a locked workspace, in place of any other. "" is none.
func (tx *Tx) ClaimLocation(id, location string) error {
	if claimed, known := tx.locations[id]; known && claimed == location {
		return nil
	}
	delete(tx.locations, id)
	return tx.exec(`UPDATE workspaces SET state_location = $2 WHERE id = $1 AND COALESCE(state_location, '') <> $3`,
		id, nullable(location), location)
}

// StateLocation returns the place that a workspace has claimed for its state, or "" for hosted state.
func (tx *Tx) StateLocation(workspaceID string) (string, error) {
	location, err := first(column[sql.NullString](tx, `SELECT state_location FROM workspaces WHERE id = $1`, workspaceID))
	return location.String, err
}
