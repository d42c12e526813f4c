package blob

import (
	"fmt"

	"furrow/internal/core/run"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// SaveChanges stores what a plan would do, and its asides.
func SaveChanges(tx *store.Tx, runID string, changes, asides []run.Change) error {
	if len(asides) > 0 {
		if err := DiffAsides(runID).Put(tx, asides); err != nil {
			return fmt.Errorf("save the plan's asides: %w", err)
		}
	}
	if err := Changes(runID).Put(tx, changes); err != nil {
		return fmt.Errorf("save the plan's changes: %w", err)
	}
	return nil
}

// ReadChanges reads what SaveChanges stored. A run that has not planned has neither changes nor asides.
func ReadChanges(tx *store.Tx, runID string) (changes, asides []run.Change, err error) {
	changes, err = usecase.Optional(Changes(runID).Get(tx))
	if err != nil {
		return nil, nil, fmt.Errorf("read the plan's changes: %w", err)
	}
	asides, err = usecase.Optional(DiffAsides(runID).Get(tx))
	if err != nil {
		return nil, nil, fmt.Errorf("read the plan's asides: %w", err)
	}
	return changes, asides, nil
}
