package api

import (
	"log/slog"

	"furrow/internal/server/account"
	"furrow/internal/server/archives"
	"furrow/internal/server/documents"
	"furrow/internal/server/httpx"
	"furrow/internal/server/mend"
	"furrow/internal/server/operations"
	"furrow/internal/server/pools"
	"furrow/internal/server/preview"
	"furrow/internal/server/runs"
	"furrow/internal/server/states"
	"furrow/internal/server/variables"
	"furrow/internal/server/vcs"
	"furrow/internal/server/views"
	"furrow/internal/server/workspaces"
)

// Services are the settings and the use cases that this package needs.
type Services struct {
	Log          *slog.Logger
	Authenticate httpx.Authenticator
	// MaxUpload is the size of the largest state or packed archive, in bytes.
	MaxUpload int64

	Archives      *archives.Service
	Documents     *documents.Service
	Mend          *mend.Service
	Operations    *operations.Service
	Organizations *account.Organizations
	Pools         *pools.Service
	Previews      *preview.Service
	PullRequests  *vcs.Service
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
