package account

import (
	"context"
	"fmt"
	"time"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/ident"
	"furrow/internal/core/signin"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// LoginToken is what a command line gets by logging in.
type LoginToken struct {
	Secret string
	Life   time.Duration
}

// Authorize records the caller's consent to a login. It returns the code that the command line then trades for a token,
// which lasts for the given time.
func (s *SignIn) Authorize(
	ctx context.Context, c access.Caller, a signin.Authorization, life time.Duration,
) (string, error) {
	if err := requirePerson(c); err != nil {
		return "", err
	}
	if err := a.Check(); err != nil {
		return "", err
	}
	if life <= 0 || life > signin.MaxTokenLife {
		return "", fault.New(fault.Invalid, "a login's token must expire within %.0f days", signin.MaxTokenLife.Hours()/24)
	}
	code := ident.NewSecret("code")
	return code, s.Store.Update(ctx, func(tx *store.Tx) error {
		return tx.AddTicket(
			code, store.Ticket{UserID: c.ID, Authorization: &a, TokenLife: life}, s.Now().Add(signin.CodeLife),
		)
	})
}

// RedeemCode trades an authorization code for a token. Even a wrong proof uses the code up.
func (s *SignIn) RedeemCode(
	ctx context.Context, v Visit, code string, proof signin.Redemption,
) (token LoginToken, err error) {
	err = s.Store.Update(ctx, func(tx *store.Tx) error {
		token = LoginToken{}
		ticket, err := usecase.Optional(tx.TakeTicket(code, s.Now()))
		if err != nil || ticket == nil || ticket.Authorization == nil || !ticket.Authorization.Accepts(proof) {
			return err
		}
		token, err = s.issueLoginToken(tx, ticket.UserID, proof.Client.Command()+v.from(), ticket.TokenLife)
		return err
	})
	if err == nil && token.Secret == "" {
		err = fault.New(fault.Unauthenticated,
			"the authorization code has been used, has expired or is another client's; log in again")
	}
	if fault.CodeOf(err) != "" {
		err = s.refuseSignIn(ctx, v, "(authorization code)", err)
	}
	return token, err
}

// LogInWithPassword gives a token to a command line that has no browser.
func (s *SignIn) LogInWithPassword(ctx context.Context, v Visit, name, secret string) (token LoginToken, err error) {
	err = s.trySignIn(ctx, v, name, secret, func(tx *store.Tx, user access.User) (err error) {
		token, err = s.issueLoginToken(
			tx, user.ID, signin.FurrowCLI.Command()+" with a password"+v.from(), signin.DefaultTokenLife,
		)
		return err
	})
	return token, err
}

func (s *SignIn) issueLoginToken(tx *store.Tx, userID, description string, life time.Duration) (LoginToken, error) {
	c, err := userCaller(tx, userID)
	if err != nil {
		return LoginToken{}, err
	}
	issued, err := issueToken(s.Env, tx, c, access.Token{
		Kind:        access.KindUser,
		OwnerID:     userID,
		Description: description,
		ExpiresAt:   s.Now().Add(life).UTC(),
	}, access.Scope{}, c.Name)
	return LoginToken{issued.Secret, life}, err
}

// LogOut revokes a user's token, for anyone who presents it. An unknown token counts as revoked already.
func (s *SignIn) LogOut(ctx context.Context, secret string) error {
	return s.Store.Update(ctx, func(tx *store.Tx) error {
		token, err := usecase.Optional(tx.TokenBySecret(secret))
		if err != nil || token.ID == "" {
			return err
		}
		if token.Kind != access.KindUser {
			return fault.New(fault.Forbidden, "others may be using this %s token, so logging out does not revoke it", token.Kind)
		}
		user, err := tx.User(token.OwnerID)
		if err != nil {
			return fmt.Errorf("read the user: %w", err)
		}
		if err := tx.DeleteToken(token.ID); err != nil {
			return fmt.Errorf("delete the token: %w", err)
		}
		c := asItself(user)
		c.TokenID = token.ID
		return s.RecordAudit(tx, c, access.Scope{}, "token.revoke", user.Name, "user token "+token.ID+", by logging out")
	})
}
