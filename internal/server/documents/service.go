// Package documents applies, prunes and deletes an organization's documents.
//
// What the server does with each kind of document is in the table in kinds.go. applier.apply has the stages of an
// apply, and the types that carry them out share one batch. Package views reads documents.
package documents

import "furrow/internal/server/usecase"

// Service applies and deletes documents.
type Service struct {
	*usecase.Env
}

// New returns the service.
func New(env *usecase.Env) *Service {
	return &Service{Env: env}
}
