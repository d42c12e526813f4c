package api

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"furrow/internal/core/access"
	"furrow/internal/protocol"
	"furrow/internal/server/httpx"
)

type resumeQuery struct {
	NothingApplied bool `query:"nothingAppliedSince" doc:"The backup lacks nothing, so no plan waits because of the restore."`
}

func (a api) verifyRoute() {
	op := huma.Operation{
		OperationID: "verify", Method: http.MethodGet, Path: protocol.NativeBase + "/verify",
		Summary: "Read everything stored, and report damage as lines of JSON", RejectUnknownQueryParameters: true,
	}
	huma.Register(a.huma, op, func(ctx context.Context, _ *struct{}) (*huma.StreamResponse, error) {
		verify, err := a.Mend.Verify(ctx, httpx.Caller(ctx))
		if err != nil {
			status, body := httpx.Explain(ctx, a.Log, err)
			return nil, &refusal{body, status}
		}
		return &huma.StreamResponse{Body: func(hc huma.Context) {
			hc.SetHeader("Content-Type", "application/x-ndjson")
			_, w := humago.Unwrap(hc)
			err := verify(func(line protocol.Verification) error {
				if err := json.NewEncoder(w).Encode(line); err != nil {
					return fmt.Errorf("send a line of the report: %w", err)
				}
				// Where nothing can be flushed, the lines only come later.
				_ = http.NewResponseController(w).Flush()
				return nil
			})
			if err != nil {
				// This logs the error. The answer lacks its last line, which tells the client.
				httpx.Explain(ctx, a.Log, err)
			}
		}}, nil
	})
}

func (a api) operationRoutes() {
	route(a, "POST /resume", "resume-all", "End the pause that a restore began",
		func(ctx context.Context, c access.Caller, in *resumeQuery) (protocol.Resumed, error) {
			n, err := a.Operations.ResumeAll(ctx, c, in.NothingApplied)
			return protocol.Resumed{Workspaces: n}, err
		})
	route(a, "GET /health", "health", "Say how the whole installation stands",
		func(ctx context.Context, c access.Caller, _ *struct{}) (protocol.Health, error) {
			return a.Operations.Health(ctx, c)
		})
	route(a, "POST /mend", "mend", "Rebuild, replace or delete a damaged record",
		func(ctx context.Context, c access.Caller, in *struct{ Body protocol.MendRequest }) (protocol.Mended, error) {
			return a.Mend.Mend(ctx, c, in.Body)
		})
	a.verifyRoute()

	backup := huma.Operation{
		OperationID: "backup", Method: http.MethodGet, Path: protocol.NativeBase + "/backup",
		Summary: "Download the whole database, encrypted", RejectUnknownQueryParameters: true,
	}
	huma.Register(a.huma, backup, func(ctx context.Context, _ *struct{}) (*huma.StreamResponse, error) {
		write, err := a.Operations.Backup(ctx, httpx.Caller(ctx))
		if err != nil {
			status, body := httpx.Explain(ctx, a.Log, err)
			return nil, &refusal{body, status}
		}
		return &huma.StreamResponse{Body: func(w huma.Context) {
			w.SetHeader("Content-Type", "application/octet-stream")
			if err := write(w.BodyWriter()); err != nil {
				httpx.Explain(ctx, a.Log, err)
				// The status has been sent, so only a broken connection can tell the client that the backup is incomplete.
				panic(http.ErrAbortHandler)
			}
		}}, nil
	})
}
