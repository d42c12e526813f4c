package documents

import (
	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/server/authz"
	"furrow/internal/server/store"
)

// requireOrgRight returns an error unless the caller has the right that covers all documents of the kind.
func requireOrgRight(b *batch, key documentKey, _ store.Spec, _ *store.Document) error {
	return b.require(key.kind, key.name, authz.OrgRight(key.kind), b.orgScope())
}

// takenByHidden refuses a name that belongs to something hidden. That a name is in use cannot be kept secret.
func takenByHidden(c access.Caller, key documentKey) error {
	return fault.New(fault.Forbidden, "the %s name %s is not available to %s; choose another, or ask for access",
		key.kind.Noun(), key.name, c.Name)
}
