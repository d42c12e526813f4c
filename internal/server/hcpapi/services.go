package hcpapi

import (
	"log/slog"
	"time"

	"furrow/internal/server/account"
	"furrow/internal/server/httpx"
	"furrow/internal/server/operations"
	"furrow/internal/server/policies"
	"furrow/internal/server/pools"
	"furrow/internal/server/runs"
	"furrow/internal/server/states"
	"furrow/internal/server/variables"
	"furrow/internal/server/views"
	"furrow/internal/server/workspaces"
)

// Services are the settings and the use cases that this package needs.
type Services struct {
	Log          *slog.Logger
	Authenticate httpx.Authenticator
	Now          func() time.Time
	// MaxUpload is the size of the largest state or packed archive, in bytes.
	MaxUpload int64

	Operations    *operations.Service
	Organizations *account.Organizations
	Policies      *policies.Service
	Pools         *pools.Service
	Runs          *runs.Service
	States        *states.Service
	Teams         *account.Teams
	Tokens        *account.Tokens
	Users         *account.Users
	Variables     *variables.Service
	Views         *views.Service
	Workspaces    *workspaces.Service
}
