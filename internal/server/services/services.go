// Package services builds every service of a server over one store, and runs their background work.
// Its tests are those of rules that span several services.
package services

import (
	"context"

	"furrow/internal/core/access"
	"furrow/internal/server/account"
	"furrow/internal/server/archives"
	"furrow/internal/server/dispatch"
	"furrow/internal/server/documents"
	"furrow/internal/server/lifecycle"
	"furrow/internal/server/mend"
	"furrow/internal/server/operations"
	"furrow/internal/server/outbox"
	"furrow/internal/server/policies"
	"furrow/internal/server/pools"
	"furrow/internal/server/preview"
	"furrow/internal/server/repositories"
	"furrow/internal/server/retention"
	"furrow/internal/server/runs"
	"furrow/internal/server/signed"
	"furrow/internal/server/states"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
	"furrow/internal/server/variables"
	"furrow/internal/server/vcs"
	"furrow/internal/server/views"
	"furrow/internal/server/workspaces"
)

// All is the services of one server. Each HTTP face is given only those that it uses.
type All struct {
	*usecase.Env
	Archives      *archives.Service
	Dispatch      *dispatch.Service
	Documents     *documents.Service
	Lifecycle     *lifecycle.Service
	Mend          *mend.Service
	Operations    *operations.Service
	Organizations *account.Organizations
	Outbox        *outbox.Service
	Policies      *policies.Service
	Pools         *pools.Service
	Previews      *preview.Service
	Pruner        *retention.Pruner
	PullRequests  *vcs.Service
	Repositories  *repositories.Service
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

// New returns the services. Run does their background work.
func New(st *store.Store, cfg usecase.Config) *All {
	env := usecase.NewEnv(st, cfg)
	all := &All{
		Env:           env,
		Archives:      archives.New(env),
		Dispatch:      dispatch.New(env),
		Documents:     documents.New(env),
		Lifecycle:     lifecycle.New(env),
		Mend:          mend.New(env),
		Operations:    operations.New(env),
		Organizations: account.NewOrganizations(env),
		Outbox:        outbox.New(env),
		Policies:      policies.New(env),
		Pools:         pools.New(env),
		Previews:      preview.New(env),
		Pruner:        retention.NewPruner(env),
		Repositories:  repositories.New(env),
		Runs:          runs.New(env),
		SignIn:        account.NewSignIn(env),
		States:        states.New(env),
		Teams:         account.NewTeams(env),
		Tokens:        account.NewTokens(env),
		Users:         account.NewUsers(env),
		Variables:     variables.New(env),
		Views:         views.New(env),
		Workspaces:    workspaces.New(env),
	}
	all.PullRequests = vcs.New(env, all.Previews)
	env.WorkspaceRemoved = all.Documents.AfterRemoval
	return all
}

// Authenticate returns the caller that a bearer token of any kind belongs to.
func (all *All) Authenticate(ctx context.Context, token string) (access.Caller, error) {
	if signed.IsRunToken(token) {
		return all.Dispatch.AuthenticateRun(ctx, token)
	}
	return all.Tokens.Authenticate(ctx, token)
}
