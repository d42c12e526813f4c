package views

import (
	"fmt"

	"furrow/internal/core/mask"
	"furrow/internal/core/run"
	"furrow/internal/server/blob"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// LateMasker hides the values that became secrets after the run began. For most runs it returns nil.
func LateMasker(tx *store.Tx, r *run.Run) (*mask.Masker, error) {
	late, err := usecase.Optional(blob.LateSecrets(r.WorkspaceID).Get(tx))
	if err != nil {
		return nil, fmt.Errorf("read the late secrets: %w", err)
	}
	if !late.Concern(r) {
		return nil, nil
	}
	return late.Masker(), nil
}

// ShownChanges reads a run's planned changes and asides, with late secrets masked.
func ShownChanges(tx *store.Tx, r *run.Run) (changes, asides []run.Change, err error) {
	masker, err := LateMasker(tx, r)
	if err != nil {
		return nil, nil, err
	}
	changes, asides, err = blob.ReadChanges(tx, r.ID)
	return run.MaskChanges(changes, masker), run.MaskChanges(asides, masker), err
}

// ShownLog reads a part of a phase's log, with late secrets masked.
func ShownLog(tx *store.Tx, r *run.Run, phase run.Phase, offset, limit int64) ([]byte, error) {
	masker, err := LateMasker(tx, r)
	if err != nil {
		return nil, err
	}
	if masker == nil {
		return tx.ReadLog(r.ID, phase, offset, limit)
	}
	// Lines are masked whole, so that a secret cannot be read in pieces.
	const margin = 256 << 10
	lead := min(offset, margin)
	around, err := tx.ReadLog(r.ID, phase, offset-lead, lead+limit+margin)
	if err != nil {
		return nil, fmt.Errorf("read the log: %w", err)
	}
	size := int64(len(around))
	return masker.Log(around)[min(lead, size):min(lead+limit, size)], nil
}
