package api

import (
	"context"

	"furrow/internal/core/access"
	"furrow/internal/protocol"
)

type runOverride struct {
	RunPath
	Body protocol.OverrideRequest
}

func (a api) stageRoutes() {
	route(a, "POST runs/{id}/override", "override-run", "Let a run go on although a mandatory policy refused its plan",
		func(ctx context.Context, c access.Caller, in *runOverride) (protocol.Run, error) {
			if err := a.Runs.Override(ctx, c, in.ID, in.Body.Comment); err != nil {
				return protocol.Run{}, err
			}
			return a.Runs.DescribeRun(ctx, c, in.ID)
		})
}
