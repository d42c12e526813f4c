package account

import (
	"context"
	"fmt"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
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

// ChangePasswordInSession is ChangePassword for a browser, which gets a session in place of its old one.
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

// replacePassword saves a user whose password is new or gone, and ends the user's sessions.
func (s *SignIn) replacePassword(tx *store.Tx, c access.Caller, user access.User, action string) error {
	if err := tx.SaveUser(user); err != nil {
		return fmt.Errorf("save the user: %w", err)
	}
	if err := tx.EndSessions(user.ID); err != nil {
		return fmt.Errorf("end the user's sessions: %w", err)
	}
	if err := tx.ForgetFailures(signin.AccountLimit(user.Name)); err != nil {
		return fmt.Errorf("clear the count of failures: %w", err)
	}
	return s.RecordAudit(tx, c, access.Scope{}, action, user.Name, "all sessions were ended")
}
