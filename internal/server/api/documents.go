package api

import (
	"context"
	"io"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/protocol"
	"furrow/internal/server/httpx"
	"furrow/internal/server/views"
)

type orgBody[T any] struct {
	InOrg
	Body T
}

// ArchivePath names an archive by its digest.
type ArchivePath struct {
	InOrg
	Digest string `path:"digest" pattern:"^sha256:[0-9a-f]{64}$"`
}

type archiveUpload struct {
	ArchivePath
	body io.Reader
}

// Resolve takes the body unread, since huma would read all of it into memory.
func (u *archiveUpload) Resolve(ctx huma.Context) []error {
	u.body = ctx.BodyReader()
	return nil
}

type listQuery struct {
	InOrg
	Paged
	Labels []string `query:"label,explode" doc:"KEY=VALUE. Every one must match."`
}

type deleteQuery struct {
	Named
	protocol.DeleteRequest
}

func (a api) documentRoutes() {
	route(a, "POST apply", "apply", "Apply documents, all or none",
		func(ctx context.Context, c access.Caller, in *orgBody[protocol.ApplyRequest]) (protocol.ApplyResponse, error) {
			return a.Documents.Apply(ctx, c, in.Org, in.Body)
		})
	route(a, "POST progress", "get-progress", "Read, or wait for, the phases of some workspaces",
		func(ctx context.Context, c access.Caller, in *orgBody[protocol.ProgressRequest]) (protocol.Progress, error) {
			return a.Views.Progress(ctx, c, in.Org, in.Body)
		})
	route(a, "GET graph", "get-graph", "Read how workspaces depend on each other",
		func(ctx context.Context, c access.Caller, in *InOrg) (protocol.Graph, error) {
			return a.Views.Graph(ctx, c, in.Org)
		})
	route(a, "GET archives/{digest}", "check-archive", "Ask whether a local source is stored",
		func(ctx context.Context, c access.Caller, in *ArchivePath) (none, error) {
			return none{}, a.Archives.Check(ctx, c, in.Org, in.Digest)
		})
	route(a, "PUT archives/{digest}", "put-archive", "Store a local source, as a tar.gz",
		func(ctx context.Context, c access.Caller, in *archiveUpload) (none, error) {
			defer httpx.Drain(in.body)
			return none{}, a.Archives.Put(ctx, c, in.Org, in.Digest, httpx.LimitUpload(in.body, a.MaxUpload))
		})
	route(a, "POST /worker-tokens", "create-worker-token", "Make a token that can only claim and relay jobs",
		func(ctx context.Context, c access.Caller, _ *none) (protocol.Token, error) {
			token, err := a.Pools.CreateWorkerToken(ctx, c)
			return protocol.Token{Token: token}, err
		})
	for _, collection := range a.Views.Collections() {
		a.collectionRoutes(collection)
	}
	a.stageRoutes()
	a.deleteRoutes()
}

// collectionRoutes adds the routes that every kind of document has.
func (a api) collectionRoutes(of views.Collection) {
	plural, singular := of.Kind.Collection(), of.Kind.Noun()
	routeOfType(a, "GET "+plural, "list-"+plural, "List "+plural+", by name", of.PageType,
		func(ctx context.Context, c access.Caller, in *listQuery) (any, error) {
			labels, err := parseLabelFilter(in.Labels)
			if err != nil {
				return nil, err
			}
			return of.List(ctx, c, in.Org, in.After, labels)
		})
	routeOfType(a, "GET "+plural+"/{name}", "get-"+singular, "Read a "+singular, of.ItemType,
		func(ctx context.Context, c access.Caller, in *Named) (any, error) {
			return of.Get(ctx, c, in.Org, in.Name)
		})
	route(a, "DELETE "+plural+"/{name}", "delete-"+singular, "Delete a "+singular,
		func(ctx context.Context, c access.Caller, in *deleteQuery) (protocol.DeleteResponse, error) {
			return a.Documents.Delete(ctx, c, in.Org, of.Kind, in.Name, in.DeleteRequest)
		})
}

func parseLabelFilter(pairs []string) (map[string]string, error) {
	labels := map[string]string{}
	for _, pair := range pairs {
		key, value, ok := strings.Cut(pair, "=")
		old, twice := labels[key]
		if !ok || twice && old != value {
			return nil, fault.New(fault.Invalid, "label %q must be KEY=VALUE, with each key given once", pair)
		}
		labels[key] = value
	}
	return labels, nil
}
