package account

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/ident"
	"furrow/internal/core/signin"
	"furrow/internal/server/store"
)

// SignInWithSSO begins the session of someone whom the identity provider vouches for. Their first
// sign-in makes their user, and every sign-in brings their teams into line with their groups.
func (s *SignIn) SignInWithSSO(
	ctx context.Context, v Visit, id signin.Identity, allowedGroups []string,
) (session Session, err error) {
	allowed := len(allowedGroups) == 0 || id.InAny(allowedGroups)
	target := "(" + id.UserName() + " at the provider)"
	err = s.Store.Update(ctx, func(tx *store.Tx) error {
		if id.GroupsUnknown && !allowed {
			return errGroupsUnknown
		}
		user, err := tx.UserByOIDC(access.OIDCIdentity{Issuer: id.Issuer, Subject: id.Subject})
		switch {
		case errors.Is(err, store.ErrNotFound) && !allowed:
			return nil
		case errors.Is(err, store.ErrNotFound):
			user, err = s.addSSOUser(tx, id)
		case err == nil:
			user, err = tx.LockUser(user.ID)
		}
		if err != nil {
			return err
		}
		target = user.Name
		if !allowed {
			// The user also leaves the teams that their groups gave, so their tokens lose those rights.
			if err := tx.EndSessions(user.ID); err != nil {
				return fmt.Errorf("end the user's sessions: %w", err)
			}
			return syncGroups(s.Env, tx, user, nil)
		}
		if err := checkGroupsKnown(tx, user, id); err != nil {
			return err
		}
		if err := s.takeVerifiedEmail(tx, user, id); err != nil {
			return err
		}
		if err := syncGroups(s.Env, tx, user, id.Groups); err != nil {
			return err
		}
		session, err = s.beginSession(tx, v, user, "with single sign-on")
		return err
	})
	if err == nil && !allowed {
		err = fault.New(fault.Forbidden,
			"you are in none of the groups that may sign in here; ask the identity provider's admin")
	}
	if fault.CodeOf(err) != "" {
		err = s.refuseSignIn(ctx, v, target, err)
	}
	return session, err
}

// addSSOUser never takes over a user who has the same name or email address: either can be chosen at many providers.
func (s *SignIn) addSSOUser(tx *store.Tx, id signin.Identity) (access.User, error) {
	user := access.User{
		ID:        ident.New("user"),
		Name:      id.UserName(),
		CreatedAt: s.Now(),
		OIDC:      access.OIDCIdentity{Issuer: id.Issuer, Subject: id.Subject},
	}
	for n := 2; ; n++ {
		_, err := tx.UserByName(user.Name)
		if errors.Is(err, store.ErrNotFound) {
			break
		}
		if err != nil {
			return user, fmt.Errorf("look for a free name: %w", err)
		}
		user.Name = id.UserName() + "-" + strconv.Itoa(n)
	}
	if err := tx.SaveUser(user); err != nil {
		return user, fmt.Errorf("save the user: %w", err)
	}
	detail := fmt.Sprintf("subject %q of %s", id.Subject, id.Issuer)
	if !id.EmailVerified && access.CheckEmail(id.Email) == nil {
		detail += ", which has not verified " + id.Email + ", so no invitation to that address applies"
	}
	return user, s.RecordAudit(tx, asItself(user), access.Scope{}, "user.create", user.Name, detail)
}

// takeVerifiedEmail is done at every sign-in, since a provider may begin to vouch for an address only later.
// Owners add members by email address, so an unverified address is not kept.
func (s *SignIn) takeVerifiedEmail(tx *store.Tx, user access.User, id signin.Identity) error {
	usable := id.EmailVerified && access.CheckEmail(id.Email) == nil
	if !usable {
		return nil
	}
	hadNone := user.Email == ""
	user.Email = id.Email
	if hadNone {
		if err := tx.SaveUser(user); err != nil {
			return fmt.Errorf("save the email address: %w", err)
		}
	}
	return acceptInvitations(s.Env, tx, user)
}

// RefuseSSO audits a single sign-on that failed before anyone was known, and returns its cause.
func (s *SignIn) RefuseSSO(ctx context.Context, v Visit, cause error) error {
	return s.refuseSignIn(ctx, v, "(single sign-on)", cause)
}
