package usecase

import (
	"errors"
	"time"

	"furrow/internal/core/workspace"
	"furrow/internal/server/store"
)

// DamageRetry is how long work that has met damage waits before it looks again.
const DamageRetry = time.Minute

// FirstDamage returns the damage of the first of the workspaces that is a placeholder, or nil.
func FirstDamage(tx *store.Tx, workspaces []*workspace.Workspace) error {
	for _, ws := range workspaces {
		if damage := tx.Damage(ws.ID); damage != nil {
			// The workspace's name is left out, since it may be hidden from whoever reads the error.
			return &store.DamageError{Label: ws.ID}
		}
	}
	return nil
}

// UnlessDamage returns nil for damage, and any other error as it is.
func UnlessDamage(err error) error {
	if store.IsDamage(err) {
		return nil
	}
	return err
}

// MustExist turns the absence of a record that another refers to into damage. A plain "not found" would be
// dangerous, because a stock CLI takes it to mean that there is no state.
func MustExist(err error, label string) error {
	if errors.Is(err, store.ErrNotFound) {
		return &store.DamageError{Label: label}
	}
	return err
}

// ErrCommitUnknown means that a use case's change may or may not have been made.
var ErrCommitUnknown = store.ErrCommitUnknown
