package web

import (
	"log/slog"
	"time"

	"furrow/internal/server/account"
	"furrow/internal/server/documents"
	"furrow/internal/server/operations"
	"furrow/internal/server/pools"
	"furrow/internal/server/preview"
	"furrow/internal/server/runs"
	"furrow/internal/server/states"
	"furrow/internal/server/variables"
	"furrow/internal/server/views"
	"furrow/internal/server/workspaces"
)

// Services are the settings and the use cases that this package needs.
type Services struct {
	Log *slog.Logger
	Now func() time.Time

	Documents     *documents.Service
	Operations    *operations.Service
	Organizations *account.Organizations
	Pools         *pools.Service
	Previews      *preview.Service
	Runs          *runs.Service
	SignIn        *account.SignIn
	States        *states.Service
	Teams         *account.Teams
	Tokens        *account.Tokens
	Users         *account.Users
	Variables     *variables.Service
	Views         *views.Service
	Workspaces    *workspaces.Service
}
