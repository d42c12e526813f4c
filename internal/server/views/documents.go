package views

import (
	"context"
	"fmt"
	"reflect"

	"github.com/google/uuid"

	"furrow/internal/core/access"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/authz"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// Collection is a usecase.Collection whose type of document is known only at run time.
// An HTTP face makes the routes of every kind from these, and so names no kind.
type Collection struct {
	Kind protocol.Kind
	// ItemType is the type of what Get returns, and PageType that of what List returns.
	ItemType, PageType reflect.Type
	Get                func(ctx context.Context, c access.Caller, org, name string) (any, error)
	List               func(ctx context.Context, c access.Caller, org, after string, labels map[string]string) (any, error)
}

// untyped hides the type of a kind's documents.
func untyped[T any](typed usecase.Collection[T]) Collection {
	return Collection{
		Kind: typed.Kind, ItemType: reflect.TypeFor[T](), PageType: reflect.TypeFor[protocol.Page[T]](),
		Get: func(ctx context.Context, c access.Caller, org, name string) (any, error) {
			return typed.Get(ctx, c, org, name)
		},
		List: func(ctx context.Context, c access.Caller, org, after string, labels map[string]string) (any, error) {
			return typed.List(ctx, c, org, after, labels)
		},
	}
}

// collectionOf reads the stored documents of a kind, in the form that describe gives them.
func collectionOf[T any](
	env *usecase.Env, kind protocol.Kind, describe func(*store.Tx, protocol.Header, *store.Document) (T, error),
) usecase.Collection[T] {
	one := func(tx *store.Tx, d *store.Document) (T, error) {
		meta := protocol.Metadata{
			Name:       d.Name,
			Labels:     d.Labels,
			ID:         d.ID,
			UID:        DocumentUID(d.OrgID, d.ID),
			Generation: d.Generation,
			CreatedAt:  d.CreatedAt,
		}
		return describe(tx, protocol.Header{APIVersion: protocol.APIVersion, Kind: kind, Metadata: meta}, d)
	}
	return usecase.Collection[T]{
		Kind: kind,
		Get: func(ctx context.Context, c access.Caller, org, name string) (T, error) {
			return authz.ReadOrg(ctx, env, c, org, func(tx *store.Tx, orgID string) (none T, err error) {
				doc, err := authz.DocumentFor(tx, c, orgID, kind, name, tx.Document)
				if err != nil {
					return none, err
				}
				return one(tx, doc)
			})
		},
		List: func(
			ctx context.Context, c access.Caller, org, after string, labels map[string]string,
		) (protocol.Page[T], error) {
			return authz.ReadOrg(ctx, env, c, org, func(tx *store.Tx, orgID string) (protocol.Page[T], error) {
				docs, err := documentsAfter(tx, c, orgID, kind, after)
				if err != nil {
					return protocol.Page[T]{}, err
				}
				return usecase.Page(docs, func(d *store.Document) string { return d.Name },
					func(d *store.Document) bool { return workspace.HasLabels(d.Labels, labels) },
					func(d *store.Document) (T, error) { return one(tx, d) })
			})
		},
	}
}

// documentsAfter reads a page of the documents that the caller may read, so that no cursor names a hidden document.
func documentsAfter(
	tx *store.Tx, c access.Caller, orgID string, kind protocol.Kind, after string,
) (found []*store.Document, err error) {
	for {
		docs, err := tx.DocumentsAfter(orgID, kind, after, usecase.PageSize)
		if err != nil {
			return nil, fmt.Errorf("list the documents: %w", err)
		}
		for _, doc := range docs {
			seen, err := authz.SeesDocument(tx, c, doc)
			if err != nil {
				return nil, err
			}
			if seen {
				found = append(found, doc)
			}
			after = doc.Name
		}
		if len(docs) < usecase.PageSize || len(found) >= usecase.PageSize {
			return found[:min(len(found), usecase.PageSize)], nil
		}
	}
}

// DocumentUID is the uid of a document that is not a workspace. It shows which organization printed
// the document, even after that has been deleted.
func DocumentUID(orgID, id string) string {
	return uuid.NewSHA1(uuid.Nil, []byte(orgID+"/"+id)).String()
}
