package account

import (
	"context"
	"errors"
	"fmt"

	"furrow/internal/core/access"
	"furrow/internal/core/ident"
	"furrow/internal/protocol"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// Bootstrap makes the user admin and the default organization, and returns a token of that user.
// It returns known if that is such a token and still valid, and otherwise makes a new token.
// There is no caller to check, since only someone who can open the database gets here.
func (s *Tokens) Bootstrap(ctx context.Context, known string) (token string, err error) {
	err = s.Store.Update(ctx, func(tx *store.Tx) error {
		admin, err := s.addDefaults(tx)
		if err != nil {
			return err
		}
		stored, err := usecase.Optional(tx.TokenBySecret(known))
		token = known
		if err != nil || stored.OwnerID == admin.ID && !stored.Expired(s.Now()) {
			return err
		}
		wanted := access.Token{Kind: access.KindUser, OwnerID: admin.ID, Description: "the data directory's env file"}
		issued, err := issueToken(s.Env, tx, asItself(admin), wanted, access.Scope{}, admin.Name)
		token = issued.Secret
		return err
	})
	return token, err
}

// BootstrapWithoutToken is Bootstrap for a server that has nowhere to keep a token.
func (s *Tokens) BootstrapWithoutToken(ctx context.Context) error {
	return s.Store.Update(ctx, func(tx *store.Tx) error {
		_, err := s.addDefaults(tx)
		return err
	})
}

// addDefaults makes the user admin and the default organization, unless they exist.
func (s *Tokens) addDefaults(tx *store.Tx) (access.User, error) {
	admin, err := tx.User(access.AdminID)
	if errors.Is(err, store.ErrNotFound) {
		admin = access.User{ID: access.AdminID, Name: access.AdminName, SiteAdmin: true, CreatedAt: s.Now()}
		err = tx.SaveUser(admin)
	}
	if err != nil {
		return admin, fmt.Errorf("make the user admin: %w", err)
	}
	org := access.Organization{ID: ident.New("org"), Name: protocol.DefaultOrganization, CreatedAt: s.Now()}
	added, err := tx.AddOrganization(org)
	if added && err == nil {
		err = tx.AddTeamMember(access.Team{ID: access.OwnersTeamID(org.ID), OrgID: org.ID}, admin.ID, false)
	}
	return admin, err
}
