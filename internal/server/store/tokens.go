package store

import (
	"time"

	"furrow/internal/core/access"
	"furrow/internal/core/ident"
)

func (tx *Tx) tokens(where string, args ...any) ([]access.Token, error) {
	return collect(tx, func(rows *resultRows) (t access.Token, err error) {
		err = rows.Scan(
			&t.ID, &t.Kind, &t.OwnerID, &t.Description, &t.Sole, &t.CreatedBy, &t.CreatedByID, instant{&t.CreatedAt},
			instant{&t.ExpiresAt}, instant{&t.LastUsedAt},
		)
		return t, err
	}, `SELECT id, kind, owner_id, description, sole, created_by, created_by_id, created_at, expires_at, last_used_at
		FROM tokens WHERE `+where, args...)
}

// AddToken stores a token, with the hash of its secret.
func (tx *Tx) AddToken(t access.Token, secret string) error {
	return tx.exec(`INSERT INTO tokens (id, hash, kind, owner_id, description, created_by, created_at, expires_at,
		sole, created_by_id)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)`,
		t.ID, ident.Hash(secret), string(t.Kind), t.OwnerID, t.Description, t.CreatedBy, t.CreatedAt.UnixMilli(),
		millis(t.ExpiresAt), t.Sole, t.CreatedByID)
}

// Token finds a token by ID.
func (tx *Tx) Token(id string) (access.Token, error) { return first(tx.tokens(`id = $1`, id)) }

// TokenBySecret finds the token that a caller presents.
func (tx *Tx) TokenBySecret(secret string) (access.Token, error) {
	return first(tx.tokens(`hash = $1`, ident.Hash(secret)))
}

// TokensOf lists the tokens of a user, team or organization, oldest first.
func (tx *Tx) TokensOf(ownerID string) ([]access.Token, error) {
	return tx.tokens(`owner_id = $1 ORDER BY created_at, id`, ownerID)
}

// TouchToken records a token's use.
func (tx *Tx) TouchToken(id string, now time.Time) error {
	return tx.exec(`UPDATE tokens SET last_used_at = $2 WHERE id = $1`, id, now.UnixMilli())
}

// DeleteToken revokes a token.
func (tx *Tx) DeleteToken(id string) error { return tx.exec(`DELETE FROM tokens WHERE id = $1`, id) }

// DeleteTokensOf revokes all the tokens of a user, team or organization.
func (tx *Tx) DeleteTokensOf(ownerID string) error {
	return tx.exec(`DELETE FROM tokens WHERE owner_id = $1`, ownerID)
}
