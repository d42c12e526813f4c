package hcpapi

import (
	"furrow/internal/server/account"
	"furrow/internal/server/operations"
	"furrow/internal/server/policies"
	"furrow/internal/server/pools"
	"furrow/internal/server/runs"
	"furrow/internal/server/states"
	"furrow/internal/server/usecase"
	"furrow/internal/server/variables"
	"furrow/internal/server/views"
	"furrow/internal/server/workspaces"
)

// Services are the use cases that this package calls.
type Services struct {
	*usecase.Config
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
