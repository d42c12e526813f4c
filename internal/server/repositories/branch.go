package repositories

import (
	"errors"
	"fmt"

	"furrow/internal/core/fault"
	"furrow/internal/server/inputs"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// Branch returns the source of a Repository's branch, whether or not it follows documents. A source that is new is
// stored, and is not fetched until it is scheduled.
func Branch(env *usecase.Env, tx *store.Tx, doc *store.Document) (*store.Source, error) {
	poolID, err := poolOf(tx, doc)
	if blocked, ok := errors.AsType[obstacle](err); ok {
		return nil, fault.New(fault.Conflict, "%s", blocked.message)
	}
	if err != nil {
		return nil, err
	}
	src, stored, err := inputs.BranchSource(env, tx, doc, poolID)
	if err != nil || stored {
		return src, err
	}
	if err := tx.SaveSource(src); err != nil {
		return nil, fmt.Errorf("add the source: %w", err)
	}
	return src, nil
}

// Repository returns the document whose webhook the sender has used.
func (s Sender) Repository() *store.Document { return s.repository }
