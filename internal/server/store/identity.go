package store

import (
	"database/sql"
	"time"

	"furrow/internal/core/access"
	"furrow/internal/core/ident"
)

// Organization owns workspaces and documents.
type Organization struct {
	ID, Name string
}

func scanOrganization(rows *sql.Rows) (o Organization, err error) {
	err = rows.Scan(&o.ID, &o.Name)
	return o, err
}

// EnsureOrganization creates the organization unless it exists.
func (tx *Tx) EnsureOrganization(name string) error {
	return tx.exec(`INSERT INTO organizations (id, name) VALUES ($1, $2) ON CONFLICT (name) DO NOTHING`, ident.New("org"), name)
}

// OrganizationByName finds an organization.
func (tx *Tx) OrganizationByName(name string) (Organization, error) {
	return first(collect(tx, scanOrganization, `SELECT id, name FROM organizations WHERE name = $1`, name))
}

// Organization finds an organization by ID.
func (tx *Tx) Organization(id string) (Organization, error) {
	return first(collect(tx, scanOrganization, `SELECT id, name FROM organizations WHERE id = $1`, id))
}

// LockOrganization makes changes to the organization's set of documents and workspaces take turns.
func (tx *Tx) LockOrganization(id string) error {
	_, err := first(column[string](tx, `SELECT id FROM organizations WHERE id = $1`+tx.forUpdate(), id))
	return err
}

// AddToken stores the hash of a token.
func (tx *Tx) AddToken(token string, caller access.Caller, now time.Time) error {
	return tx.exec(`INSERT INTO tokens (id, hash, name, role, created_at) VALUES ($1, $2, $3, $4, $5)`,
		ident.New("at"), ident.Hash(token), caller.Name, string(caller.Role), now.UnixMilli())
}

// TokenCaller returns whom a token belongs to.
func (tx *Tx) TokenCaller(token string) (access.Caller, error) {
	return first(collect(tx, func(rows *sql.Rows) (c access.Caller, err error) {
		err = rows.Scan(&c.Name, &c.Role)
		return c, err
	}, `SELECT name, role FROM tokens WHERE hash = $1`, ident.Hash(token)))
}
