package api

import (
	"context"

	"furrow/internal/core/access"
	"furrow/internal/core/pullrequest"
	"furrow/internal/protocol"
)

func (a api) pullRequestRoutes() {
	type allowance struct {
		Named
		Number int `path:"number" minimum:"1"`
		Body   protocol.AllowRequest
	}
	route(a, "POST repositories/{name}/pull-requests/{number}/allow", "allow-pull-request",
		"Let one commit of a pull request be planned",
		func(ctx context.Context, c access.Caller, in *allowance) (pullrequest.Summary, error) {
			return a.PullRequests.Allow(ctx, c, in.Org, in.Name, in.Number, in.Body)
		})
}
