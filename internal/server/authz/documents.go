package authz

import (
	"fmt"
	"slices"

	"furrow/internal/core/access"
	"furrow/internal/core/document"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/store"
)

// DocumentFor finds a document that the caller may see. read is Tx.Document, or Tx.LockDocument to lock it too.
func DocumentFor(
	tx *store.Tx, c access.Caller, orgID string, kind protocol.Kind, name string,
	read func(string, protocol.Kind, string) (*store.Document, error),
) (*store.Document, error) {
	doc, err := read(orgID, kind, name)
	if store.IsDamage(err) && !seesAll(c, orgID, kind) {
		// Whom a damaged document is lent to cannot be read, so it is hidden, as it is in lists.
		err = access.ErrHidden
	}
	if err == nil {
		var seen bool
		seen, err = SeesDocument(tx, c, doc)
		if err == nil && !seen {
			err = access.ErrHidden
		}
	}
	return doc, NameNotFound(err, "%s %q", kind.Noun(), name)
}

// SeesDocument reports whether the caller may read a document.
func SeesDocument(tx *store.Tx, c access.Caller, doc *store.Document) (bool, error) {
	if seesAll(c, doc.OrgID, doc.Kind) {
		return true, nil
	}
	switch doc.Kind {
	case protocol.KindSecret, protocol.KindProfile, protocol.KindRepository:
		// The readers of the projects that it is lent to.
		return slices.ContainsFunc(doc.Spec.ProjectIDs, func(id string) bool {
			return c.Can(access.Read, access.Scope{Org: doc.OrgID, Project: id})
		}), nil
	case protocol.KindStack:
		return seesStack(tx, c, doc)
	default:
		return false, nil
	}
}

// seesAll reports whether the caller may read every document of a kind.
func seesAll(c access.Caller, orgID string, kind protocol.Kind) bool {
	org := access.Scope{Org: orgID}
	return c.Can(access.Read, org) || c.Can(OrgRight(kind), org)
}

// seesStack demands that the caller may read every workspace, since a stack has the specs of them all.
func seesStack(tx *store.Tx, c access.Caller, stack *store.Document) (bool, error) {
	children, err := tx.StackWorkspaces(stack.OrgID, stack.Name)
	if err != nil {
		return false, fmt.Errorf("list the stack's workspaces: %w", err)
	}
	hidden := func(ws *workspace.Workspace) bool { return !c.Can(access.Read, ws.Scope()) }
	return len(children) > 0 && !slices.ContainsFunc(children, hidden), nil
}

// OrgRight returns the right on the whole organization that covers a kind's documents.
func OrgRight(kind protocol.Kind) access.Right {
	t, declarable := document.TypeOf(kind)
	// The right of a kind in a project is one on workspaces, and says nothing of a stack that has none.
	if !declarable || t.Scope == document.InProject {
		return access.Admin
	}
	return t.Right
}
