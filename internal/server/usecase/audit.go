package usecase

import (
	"fmt"
	"strings"

	"furrow/internal/core/access"
	"furrow/internal/server/store"
)

// RecordAudit records a change in the transaction that makes it. The detail must contain no secret value.
func (env *Env) RecordAudit(tx *store.Tx, c access.Caller, scope access.Scope, action, target, detail string) error {
	return tx.AddEvent(access.Event{
		At:      env.Now().UTC(),
		Actor:   c.Name,
		ActorID: c.ID,
		TokenID: c.TokenID,
		Action:  action,
		Target:  target,
		Detail:  detail,
		Scope:   scope,
	})
}

// Edits lists the fields that a change has given new values, for the audit log.
type Edits []string

func (e Edits) String() string { return strings.Join(e, ", ") }

// Edit sets a field to the value, unless the value is nil, and notes any change in e.
// The value goes into the audit log, so it must not be a secret.
func Edit[T comparable](e *Edits, name string, field, value *T) {
	if value != nil && *value != *field {
		*field = *value
		*e = append(*e, fmt.Sprintf("%s=%v", name, *value))
	}
}
