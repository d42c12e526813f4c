package store

import "furrow/internal/core/access"

const userColumns = `u.id, u.name, u.email, u.site_admin, u.disabled, u.invited, u.password_hash, ` +
	`COALESCE(u.oidc_issuer, ''), COALESCE(u.oidc_subject, ''), u.created_at`

func userFields(u *access.User) []any {
	return []any{
		&u.ID, &u.Name, &u.Email, &u.SiteAdmin, &u.Disabled, &u.Invited, &u.PasswordHash, &u.OIDC.Issuer,
		&u.OIDC.Subject, instant{&u.CreatedAt},
	}
}

func (tx *Tx) users(where string, args ...any) ([]access.User, error) {
	return collect(tx, func(rows *resultRows) (u access.User, err error) {
		err = rows.Scan(userFields(&u)...)
		return u, err
	}, `SELECT `+userColumns+` FROM users u WHERE `+where, args...)
}

// SaveUser stores a new or locked user.
func (tx *Tx) SaveUser(u access.User) error {
	return tx.exec(
		`INSERT INTO users (id, name, email, site_admin, disabled, password_hash, oidc_issuer, oidc_subject,
			created_at, invited)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)
		ON CONFLICT (id) DO UPDATE SET email = $3, site_admin = $4, disabled = $5, password_hash = $6,
			oidc_issuer = $7, oidc_subject = $8`,
		u.ID, u.Name, u.Email, u.SiteAdmin, u.Disabled, u.PasswordHash, nullable(u.OIDC.Issuer),
		nullable(u.OIDC.Subject), u.CreatedAt.UnixMilli(), u.Invited,
	)
}

// User finds a user by ID.
func (tx *Tx) User(id string) (access.User, error) { return first(tx.users(`id = $1`, id)) }

// LockUser reads a user, and keeps others from changing them until the transaction ends.
func (tx *Tx) LockUser(id string) (access.User, error) {
	return first(tx.users(`id = $1`+tx.forUpdate(), id))
}

// UserByName finds a user, whatever the case of their name.
func (tx *Tx) UserByName(name string) (access.User, error) {
	return first(tx.users(`lower(name) = lower($1)`, name))
}

// UserByOIDC finds the user whom an identity provider knows by a subject.
func (tx *Tx) UserByOIDC(id access.OIDCIdentity) (access.User, error) {
	return first(tx.users(`oidc_issuer = $1 AND oidc_subject = $2`, id.Issuer, id.Subject))
}

// UsersByEmail lists the users with an email address.
func (tx *Tx) UsersByEmail(email string) ([]access.User, error) {
	return tx.users(`email <> '' AND lower(email) = lower($1)`, email)
}

// UsersAfter reads a page of users, by name.
func (tx *Tx) UsersAfter(after string, limit int) ([]access.User, error) {
	return tx.users(`lower(name) > lower($1) ORDER BY lower(name) LIMIT $2`, after, limit)
}

// DeleteUser deletes a user, with their memberships and tokens.
func (tx *Tx) DeleteUser(id string) error {
	if err := tx.DeleteTokensOf(id); err != nil {
		return err
	}
	return tx.exec(`DELETE FROM users WHERE id = $1`, id)
}
