package documents

import (
	"slices"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/protocol"
	"furrow/internal/server/authz"
	"furrow/internal/server/store"
)

// seesDocument reports whether the caller may read a document.
func seesDocument(tx *store.Tx, c access.Caller, doc *store.Document) (bool, error) {
	if seesAll(c, doc.OrgID, doc.Kind) {
		return true, nil
	}
	return kindOf(doc.Kind).sees(tx, c, doc)
}

// seesAll reports whether the caller may read every document of a kind.
func seesAll(c access.Caller, orgID string, kind protocol.Kind) bool {
	org := access.Scope{Org: orgID}
	return c.Can(access.Read, org) || c.Can(kindOf(kind).orgRight(), org)
}

// seesLent shows a document to the readers of the projects that it is lent to.
func seesLent(_ *store.Tx, c access.Caller, doc *store.Document) (bool, error) {
	return slices.ContainsFunc(doc.Spec.ProjectIDs, func(id string) bool {
		return c.Can(access.Read, access.Scope{Org: doc.OrgID, Project: id})
	}), nil
}

// documentFor finds a document that the caller may see. read is Tx.Document, or Tx.LockDocument to lock it too.
func documentFor(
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
		seen, err = seesDocument(tx, c, doc)
		if err == nil && !seen {
			err = access.ErrHidden
		}
	}
	return doc, authz.NameNotFound(err, "%s %q", kind.Noun(), name)
}

// requireOrgRight returns an error unless the caller has the right that covers all documents of the kind.
func requireOrgRight(b *batch, key documentKey, _ store.Spec, _ *store.Document) error {
	return b.require(key.kind, key.name, kindOf(key.kind).orgRight(), b.orgScope())
}

// takenByHidden refuses a name that belongs to something hidden. That a name is in use cannot be kept secret.
func takenByHidden(c access.Caller, key documentKey) error {
	return fault.New(fault.Forbidden, "the %s name %s is not available to %s; choose another, or ask for access",
		key.kind.Noun(), key.name, c.Name)
}
