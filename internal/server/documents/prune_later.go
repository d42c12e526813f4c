package documents

import (
	"fmt"
	"slices"

	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// AfterRemoval deletes the documents that waited for a workspace to go: its Stack, and pruned documents that it used.
func (s *Service) AfterRemoval(tx *store.Tx, ws *workspace.Workspace) error {
	if ws.Stack != "" {
		stack, err := usecase.Optional(tx.LockDocument(ws.OrgID, protocol.KindStack, ws.Stack))
		if err != nil {
			return fmt.Errorf("lock the document: %w", err)
		}
		if stack != nil && stack.Deleting {
			if err := removeStackIfEmpty(tx, stack); err != nil {
				return err
			}
		}
	}
	return s.finishPrunes(tx, ws)
}

// finishPrunes deletes the pruned documents that were kept for a workspace which has now been removed.
func (s *Service) finishPrunes(tx *store.Tx, ws *workspace.Workspace) error {
	if ws.Deletion == nil {
		return nil
	}
	docs, err := tx.AllDocuments(ws.OrgID)
	if err != nil {
		return fmt.Errorf("list the documents: %w", err)
	}
	docs = slices.DeleteFunc(docs, func(doc *store.Document) bool {
		return !doc.Deleting || kindOf(doc.Kind).pruneRank == withWorkspaces
	})
	slices.SortStableFunc(docs, func(x, y *store.Document) int {
		return kindOf(x.Kind).pruneRank - kindOf(y.Kind).pruneRank
	})
	for _, doc := range docs {
		if err := s.deleteIfUnused(tx, doc); err != nil {
			return err
		}
	}
	return nil
}

func (s *Service) deleteIfUnused(tx *store.Tx, found *store.Document) error {
	// With the lock, the later of two workspaces that are removed at once sees that the other has gone.
	doc, err := usecase.Optional(tx.LockDocument(found.OrgID, found.Kind, found.Name))
	if err != nil {
		return fmt.Errorf("lock %s: %w", keyOf(found), err)
	}
	if doc == nil || !doc.Deleting {
		return nil
	}
	users, err := kindOf(doc.Kind).users(tx, doc, nil)
	if err != nil {
		// A damaged record may need the document, which therefore stays.
		return usecase.UnlessDamage(err)
	}
	if len(users) > 0 {
		return nil
	}
	if err := tx.WakeUnready(doc.OrgID, s.Now()); err != nil {
		return fmt.Errorf("wake the waiting workspaces: %w", err)
	}
	return tx.DeleteDocument(doc.ID)
}
