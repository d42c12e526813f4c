package account

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/ident"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// findOrInvite is findPerson, but for an email address that no user has, it makes an invited user as a placeholder.
func (s *Teams) findOrInvite(tx *store.Tx, orgID, key string) (access.User, error) {
	user, err := findPerson(tx, orgID, key)
	if !errors.Is(err, store.ErrNotFound) {
		return user, err
	}
	if !strings.Contains(key, "@") {
		return user, fault.New(fault.Invalid,
			"there is no user %q; give an email address to invite someone, or have a site admin run `furrow user create`", key)
	}
	if err := access.CheckEmail(key); err != nil {
		return user, err
	}
	user = access.User{
		ID:        ident.New("user"),
		Name:      "invited:" + key,
		Email:     key,
		Invited:   true,
		Disabled:  true,
		CreatedAt: s.Now().UTC(),
	}
	return user, tx.SaveUser(user)
}

// acceptInvitations gives a user the memberships of the invitation to their email address. That address
// must come from a site admin, or have been verified by the identity provider.
func acceptInvitations(env *usecase.Env, tx *store.Tx, user access.User) error {
	namesakes, err := tx.UsersByEmail(user.Email)
	if err != nil {
		return fmt.Errorf("look up the email address: %w", err)
	}
	i := slices.IndexFunc(namesakes, func(other access.User) bool { return other.Invited })
	if i < 0 {
		return nil
	}
	orgIDs, err := tx.MoveMemberships(namesakes[i].ID, user.ID)
	if err != nil {
		return fmt.Errorf("take over the invitation's memberships: %w", err)
	}
	detail := "invited as " + user.Email
	for _, id := range orgIDs {
		err := env.RecordAudit(tx, asItself(user), access.Scope{Org: id}, "member.accept", user.Name, detail)
		if err != nil {
			return fmt.Errorf("write the audit event: %w", err)
		}
	}
	return tx.DeleteUser(namesakes[i].ID)
}
