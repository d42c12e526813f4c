package account

import (
	"furrow/internal/core/access"
	"furrow/internal/core/ident"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// IssuedToken is a new token with its secret, which is never shown again.
type IssuedToken struct {
	access.Token
	Secret string
}

// issueToken stores and audits a token, for a caller whose right to it has been checked.
// Its kind, owner, description and expiry are given; scope and owner's name are for the audit log.
func issueToken(
	env *usecase.Env, tx *store.Tx, c access.Caller, t access.Token, scope access.Scope, owner string,
) (IssuedToken, error) {
	prefix := "furrow"
	if t.Kind != access.KindUser {
		prefix += "_" + string(t.Kind)
	}
	t.ID = ident.New("at")
	t.CreatedBy = c.Name
	t.CreatedByID = c.ID
	t.CreatedAt = env.Now().UTC()
	issued := IssuedToken{t, ident.NewSecret(prefix)}
	if err := tx.AddToken(t, issued.Secret); err != nil {
		return issued, err
	}
	return issued, env.RecordAudit(tx, c, scope, "token.create", owner, string(t.Kind)+" token "+t.ID)
}
