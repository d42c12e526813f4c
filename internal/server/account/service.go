// Package account keeps users, teams, organizations, projects and tokens, and signs people in. It never touches a run.
package account

import (
	"furrow/internal/core/ident"
	"furrow/internal/server/usecase"
)

// Organizations manages organizations and their projects.
type Organizations struct {
	*usecase.Env
}

// NewOrganizations returns the service.
func NewOrganizations(env *usecase.Env) *Organizations {
	return &Organizations{Env: env}
}

// SignIn signs people in and out, and keeps their passwords and sessions.
type SignIn struct {
	*usecase.Env
}

// NewSignIn returns the service.
func NewSignIn(env *usecase.Env) *SignIn {
	return &SignIn{Env: env}
}

// Teams manages teams, their members and their grants.
type Teams struct {
	*usecase.Env
}

// NewTeams returns the service.
func NewTeams(env *usecase.Env) *Teams {
	return &Teams{Env: env}
}

// Tokens issues tokens and signed URLs, and says whose they are.
type Tokens struct {
	*usecase.Env
	// localToken is the token of the embedded worker. It lives only in this process.
	localToken string
}

// NewTokens returns the service.
func NewTokens(env *usecase.Env) *Tokens {
	return &Tokens{Env: env, localToken: ident.NewSecret(WorkerTokenPrefix)}
}

// Users manages users.
type Users struct {
	*usecase.Env
}

// NewUsers returns the service.
func NewUsers(env *usecase.Env) *Users {
	return &Users{Env: env}
}
