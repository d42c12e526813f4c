package workerapi

import (
	"log/slog"

	"furrow/internal/server/dispatch"
	"furrow/internal/server/httpx"
	"furrow/internal/server/operations"
)

// Services are the settings and the use cases that this package needs.
type Services struct {
	Log          *slog.Logger
	Authenticate httpx.Authenticator

	Dispatch   *dispatch.Service
	Operations *operations.Service
}
