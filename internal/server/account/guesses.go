package account

import (
	"context"
	"errors"
	"fmt"
	"math"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/ident"
	"furrow/internal/core/signin"
	"furrow/internal/server/password"
	"furrow/internal/server/signed"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// guess is one try at a user's password.
type guess struct {
	Visit
	// user is zero if nobody has the name.
	user     access.User
	password string
	limits   []signin.Limit
	// wrong is the refusal of a wrong password.
	wrong error
}

// try checks a guess, and if it is right calls then with the user's row locked. The guess counts as
// a failure until it has proved right, so that many guesses at once cannot overshoot a limit.
func (s *SignIn) try(ctx context.Context, g guess, then func(*store.Tx, access.User) error) error {
	last, err := s.countGuess(ctx, g.limits)
	if err != nil {
		return err
	}
	right, err := password.Matches(ctx, g.user.PasswordHash, g.password)
	if err != nil {
		return err
	}
	// A client that hangs up now must not keep its failure out of the audit log.
	ctx = context.WithoutCancel(ctx)
	if !right {
		// What was typed as an unknown name may be a password.
		target, detail := "(unknown user)", "wrong password"+g.from()
		if g.user.ID != "" {
			target = g.user.Name
		}
		if last {
			detail += "; that was the last try that the limit allows"
		}
		if err := s.Store.Update(ctx, func(tx *store.Tx) error { return s.auditFailure(tx, target, detail) }); err != nil {
			return err
		}
		return g.wrong
	}
	return s.Store.Update(ctx, func(tx *store.Tx) error {
		user, err := usecase.Optional(tx.LockUser(g.user.ID))
		if err != nil {
			return fmt.Errorf("lock the user: %w", err)
		}
		// The password may have changed while the guess was being hashed. The old password must then fail.
		if user.PasswordHash != g.user.PasswordHash {
			return g.wrong
		}
		for _, limit := range g.limits {
			if err := tx.UncountFailure(limit); err != nil {
				return fmt.Errorf("take back the counted failure: %w", err)
			}
		}
		return then(tx, user)
	})
}

// countGuess counts a guess against each limit, and reports whether it is the last that some limit allows.
// A guess beyond any limit is refused, and is not counted.
func (s *SignIn) countGuess(ctx context.Context, limits []signin.Limit) (last bool, err error) {
	err = s.Store.Update(ctx, func(tx *store.Tx) error {
		last = false
		for _, limit := range limits {
			failures, err := tx.CountFailure(limit, s.Now())
			if err != nil {
				return fmt.Errorf("count the failure: %w", err)
			}
			if failures.Count > limit.Most {
				return fault.New(fault.RateLimited,
					"too many wrong passwords; try again in %.0f min, or sign in with a link from `furrow link`",
					math.Ceil(failures.Until.Sub(s.Now()).Minutes()))
			}
			last = last || failures.Count == limit.Most
		}
		return nil
	})
	return last, err
}

// trySignIn is try for someone who gives a name. An unknown name takes the same steps as any other.
func (s *SignIn) trySignIn(
	ctx context.Context, v Visit, name, secret string, then func(*store.Tx, access.User) error,
) error {
	g := guess{
		Visit:    v,
		password: secret,
		wrong:    errWrongSignIn,
		limits:   []signin.Limit{signin.AddressLimit(v.Address), signin.AccountLimit(name)},
	}
	if ident.CheckName(name) == nil {
		var err error
		g.user, err = usecase.View(ctx, s.Env, func(tx *store.Tx) (access.User, error) {
			return usecase.Optional(tx.UserByName(name))
		})
		if err != nil {
			return err
		}
	}
	if signed.VerifyDeviceCookie(s.Store, v.Device, g.user, s.Now()) {
		g.limits = []signin.Limit{signin.DeviceLimit(v.Device)}
	}
	err := s.try(ctx, g, then)
	if g.user.Disabled && fault.Is(err, fault.Unauthenticated) && !errors.Is(err, errWrongSignIn) {
		return s.refuseSignIn(ctx, v, g.user.Name, err)
	}
	return err
}
