package documents

import (
	"time"

	"furrow/internal/core/document"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/store"
)

// kind is a row of the table of kinds: all that the server does differently for one kind of document.
// No part may be left out. A kind that has no use for a part names the function that does nothing.
type kind struct {
	// Type is the row that the client shares. It has the kind's scope, and the right that covers it.
	document.Type
	// put declares one document of a request.
	put func(*applier, protocol.Document) error
	// delete deletes a document at a person's request.
	delete func(d *deleter, key documentKey, how removal) error
	// review looks at the request's documents of the kind again, once everything is stored and pruned.
	review func(*applier) error
	// pruneRank orders pruning. A kind has a lower rank than the kinds that it can use.
	pruneRank int
	// writeOnly says that the content cannot be read back, so deleting a document in use needs --despite-use.
	writeOnly bool
	stored
}

// stored has the parts for the kinds that are kept as a store.Document, which is every kind but Workspace.
type stored struct {
	// allow returns an error unless the caller may store the spec in place of old, which may be nil.
	allow func(b *batch, key documentKey, spec store.Spec, old *store.Document) error
	// prepare checks what only the server can check, and fills in what is stored beside the spec.
	prepare func(*applier, *documentDraft) error
	// links returns the links by which a change of the document reaches workspaces.
	links func(*store.Tx, *store.Document) ([]store.Link, error)
	// wake has the workspaces reconciled that a change of the document concerns.
	wake func(*store.Tx, *store.Document, time.Time) error
	// users returns what needs the document. changed are workspaces whose links are not stored yet.
	users func(tx *store.Tx, doc *store.Document, changed []*workspace.Workspace) ([]user, error)
	// secretKeys returns the keys of Secrets that the document names.
	secretKeys func(*store.Tx, *store.Document) ([]workspace.SecretKey, error)
	// rename returns a copy of the spec that calls workspaces by their present names.
	rename func(workspace.Renames, store.Spec) store.Spec
}

// withWorkspaces is the pruneRank of the kinds that pruneWorkspaces deletes, before all others.
const withWorkspaces = -1

// kinds returns the table, in the order in which a request's documents are applied.
// It is a function because the parts of the rows look up rows themselves.
func kinds() []kind {
	return []kind{
		{
			Type: typeOf(document.Secret), pruneRank: 6, writeOnly: true,
			put: (*applier).putDocument, delete: (*deleter).deleteDocument, review: checkDroppedKeys,
			stored: stored{
				allow: requireOrgRight, prepare: prepareSecret, links: secretLinks, wake: wakeSecretUsers,
				users: secretUsers, secretKeys: noSecretKeys, rename: noRename,
			},
		},
		{
			Type: typeOf(document.Profile), pruneRank: 4,
			put: (*applier).putDocument, delete: (*deleter).deleteDocument, review: noReview,
			stored: stored{
				allow: requireOrgRight, prepare: prepareProfile, links: profileLinks, wake: wakeLinked,
				users: profileUsers, secretKeys: profileSecretKeys, rename: noRename,
			},
		},
		{
			Type: typeOf(document.Repository), pruneRank: 5,
			put: (*applier).putRepository, delete: (*deleter).deleteRepository, review: checkFollowedOnce,
			stored: stored{
				allow: requireOrgRight, prepare: prepareRepository, links: repositoryLinks,
				wake: wakeRepositoryUsers, users: repositoryUsers, secretKeys: repositorySecretKeys, rename: noRename,
			},
		},
		{
			Type: typeOf(document.Notification), pruneRank: 1,
			put: (*applier).putDocument, delete: (*deleter).deleteDocument, review: warnOfIdleFilters,
			stored: stored{
				allow: requireOrgRight, prepare: prepareNotification, links: noLinks, wake: wakeLinked,
				users: notificationUsers, secretKeys: notificationSecretKeys, rename: renameInNotification,
			},
		},
		{
			Type: typeOf(document.PolicySet), pruneRank: 2,
			put: (*applier).putDocument, delete: (*deleter).deleteDocument, review: noReview,
			stored: stored{
				allow: requireOrgRight, prepare: preparePolicySet, links: noLinks, wake: wakeUnready,
				users: ruleUsers, secretKeys: noSecretKeys, rename: renameInPolicySet,
			},
		},
		{
			Type: typeOf(document.RunTask), pruneRank: 3,
			put: (*applier).putDocument, delete: (*deleter).deleteDocument, review: noReview,
			stored: stored{
				allow: requireOrgRight, prepare: prepareRunTask, links: noLinks, wake: wakeUnready,
				users: ruleUsers, secretKeys: runTaskSecretKeys, rename: renameInRunTask,
			},
		},
		{
			Type: typeOf(document.Stack), pruneRank: withWorkspaces,
			put: (*applier).putStack, delete: (*deleter).deleteStack, review: noReview,
			stored: stored{
				allow: allowStack, prepare: noPreparation, links: noLinks, wake: wakeLinked,
				users: noUsers, secretKeys: noSecretKeys, rename: renameInStack,
			},
		},
		{
			Type: typeOf(document.Workspace), pruneRank: withWorkspaces,
			put: (*applier).putWorkspaceDocument, delete: (*deleter).deleteWorkspace, review: noReview,
		},
	}
}

// kindOf returns a kind's row. The store also has the policies that the HCP API makes. No request can declare
// those, and their row does nothing.
func kindOf(name protocol.Kind) kind {
	for _, k := range kinds() {
		if k.Kind == name {
			return k
		}
	}
	return kind{
		Type:   document.Type{Kind: name, Scope: document.InOrganization},
		delete: (*deleter).deleteDocument,
		stored: stored{
			links: noLinks, wake: wakeLinked, users: noUsers, secretKeys: noSecretKeys, rename: noRename,
		},
	}
}

func typeOf(name protocol.Kind) document.Type {
	t, _ := document.TypeOf(name) // TestEveryKindHasAWholeRow fails if there is none.
	return t
}

func noReview(*applier) error { return nil }

func noPreparation(*applier, *documentDraft) error { return nil }

func noLinks(*store.Tx, *store.Document) ([]store.Link, error) { return nil, nil }

func noUsers(*store.Tx, *store.Document, []*workspace.Workspace) ([]user, error) { return nil, nil }

func noSecretKeys(*store.Tx, *store.Document) ([]workspace.SecretKey, error) { return nil, nil }

func noRename(_ workspace.Renames, spec store.Spec) store.Spec { return spec }
