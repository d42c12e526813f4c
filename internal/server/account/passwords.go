package account

import (
	"context"
	"errors"
	"math"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/ident"
	"furrow/internal/core/signin"
	"furrow/internal/protocol"
	"furrow/internal/server/password"
	"furrow/internal/server/signed"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

var (
	errWrongSignIn   = &fault.Error{Code: fault.Unauthenticated, Message: "the name or the password is wrong"}
	errWrongPassword = &fault.Error{
		Code:    fault.Invalid,
		Message: "the current password is wrong; if you have forgotten it, a site admin can reset it",
	}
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
// a failure until it has proved right, so that many at once cannot overshoot a limit.
func (s *SignIn) try(ctx context.Context, g guess, then func(*store.Tx, access.User) error) error {
	last, err := s.countGuess(ctx, g.limits)
	if err != nil {
		return err
	}
	right, err := password.Matches(ctx, g.user.PasswordHash, g.password)
	if err != nil {
		return err
	}
	// To hang up now must not keep a failure out of the audit log.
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
			return err
		}
		// A password that was changed while this one was hashed must not let a session in after all.
		if user.PasswordHash != g.user.PasswordHash {
			return g.wrong
		}
		for _, limit := range g.limits {
			if err := tx.UncountFailure(limit); err != nil {
				return err
			}
		}
		return then(tx, user)
	})
}

// countGuess refuses a guess beyond any limit, and then writes nothing. It reports one that reaches a limit.
func (s *SignIn) countGuess(ctx context.Context, limits []signin.Limit) (last bool, err error) {
	err = s.Store.Update(ctx, func(tx *store.Tx) error {
		last = false
		for _, limit := range limits {
			failures, err := tx.CountFailure(limit, s.Now())
			if err != nil {
				return err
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

// SignInWithPassword begins a browser's session.
func (s *SignIn) SignInWithPassword(ctx context.Context, v Visit, name, secret string) (session Session, err error) {
	err = s.trySignIn(ctx, v, name, secret, func(tx *store.Tx, user access.User) (err error) {
		session, err = s.beginSession(tx, v, user, "with a password")
		session.Device = signed.NewDeviceCookie(s.Store, user, s.Now())
		return err
	})
	return session, err
}

// ChangePassword sets the caller's password, or as a site admin anyone's, and ends that user's sessions.
func (s *SignIn) ChangePassword(ctx context.Context, c access.Caller, change protocol.PasswordChange) error {
	return s.changePassword(ctx, c, Visit{}, change, func(*store.Tx, access.User) error { return nil })
}

// ChangePasswordInSession is ChangePassword for a browser, which gets a session in place of the one that ends.
func (s *SignIn) ChangePasswordInSession(
	ctx context.Context, c access.Caller, v Visit, current, secret string,
) (session Session, err error) {
	err = s.changePassword(ctx, c, v, protocol.PasswordChange{Current: current, Password: secret},
		func(tx *store.Tx, user access.User) (err error) {
			session, err = s.addSession(tx, user)
			session.Device = signed.NewDeviceCookie(s.Store, user, s.Now())
			return err
		})
	return session, err
}

func (s *SignIn) changePassword(
	ctx context.Context, c access.Caller, v Visit, change protocol.PasswordChange,
	then func(*store.Tx, access.User) error,
) error {
	before, err := usecase.View(ctx, s.Env, func(tx *store.Tx) (access.User, error) {
		return localUser(tx, c, change.User)
	})
	if err != nil {
		return err
	}
	if change.User != "" && change.Current != "" {
		return fault.New(fault.Invalid,
			"a site admin sets a password without the current one; leave out either that or the user")
	}
	if err := signin.CheckPassword(before.Name, change.Password); err != nil {
		return err
	}
	hash, err := password.Hash(ctx, change.Password)
	if err != nil {
		return err
	}
	set := func(tx *store.Tx, user access.User) error {
		user.PasswordHash = hash
		if err := s.replacePassword(tx, c, user, "password.set"); err != nil {
			return err
		}
		return then(tx, user)
	}
	if change.User == "" && before.PasswordHash != "" {
		return s.try(ctx, guess{
			Visit:    v,
			user:     before,
			password: change.Current,
			wrong:    errWrongPassword,
			limits:   []signin.Limit{signin.DeviceLimit(before.ID)},
		}, set)
	}
	return s.Store.Update(ctx, func(tx *store.Tx) error {
		user, err := lockLocalUser(tx, c, change.User)
		if err != nil {
			return err
		}
		if change.User == "" && user.PasswordHash != "" {
			return errWrongPassword
		}
		return set(tx, user)
	})
}

// replacePassword saves a user whose password is new or gone, and ends all that the old one began.
func (s *SignIn) replacePassword(tx *store.Tx, c access.Caller, user access.User, action string) error {
	if err := tx.SaveUser(user); err != nil {
		return err
	}
	if err := tx.EndSessions(user.ID); err != nil {
		return err
	}
	if err := tx.ForgetFailures(signin.AccountLimit(user.Name)); err != nil {
		return err
	}
	return s.RecordAudit(tx, c, access.Scope{}, action, user.Name, "all sessions were ended")
}
