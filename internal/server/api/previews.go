package api

import (
	"context"

	"furrow/internal/core/access"
	"furrow/internal/protocol"
)

type previewBody struct {
	InOrg
	Body protocol.PreviewRequest
}

type previewPage struct {
	InOrg
	Paged
}

// OnePreview are the path parameters that name a preview.
type OnePreview struct {
	InOrg
	ID string `path:"id"`
}

type previewQuery struct {
	OnePreview
	After int64 `query:"after" minimum:"0" doc:"Wait up to 20 seconds for a later version than this."`
	Brief bool  `query:"brief" doc:"Leave out each workspace's changes and stages."`
}

func (a api) previewRoutes() {
	route(a, "POST previews", "create-preview", "Plan every workspace that applying documents would affect",
		func(ctx context.Context, c access.Caller, in *previewBody) (protocol.Preview, error) {
			return a.Previews.Create(ctx, c, in.Org, in.Body)
		})
	route(a, "GET previews", "list-previews", "List the previews that you may see, newest first, without their plans",
		func(ctx context.Context, c access.Caller, in *previewPage) (protocol.Page[protocol.Preview], error) {
			return a.Previews.List(ctx, c, in.Org, in.After)
		})
	route(a, "GET previews/{id}", "get-preview", "Read a preview, or wait for it to change",
		func(ctx context.Context, c access.Caller, in *previewQuery) (protocol.Preview, error) {
			return a.Previews.Get(ctx, c, in.Org, in.ID, protocol.PreviewQuery{After: in.After, Brief: in.Brief})
		})
	route(a, "POST previews/{id}/cancel", "cancel-preview", "End a preview and its plans",
		func(ctx context.Context, c access.Caller, in *OnePreview) (protocol.Preview, error) {
			return a.Previews.Cancel(ctx, c, in.Org, in.ID)
		})
}
