package account

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"time"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/ident"
	"furrow/internal/core/signin"
	"furrow/internal/protocol"
	"furrow/internal/server/authz"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// Visit is what is known of a client before it has signed in.
type Visit struct {
	Address netip.Addr
	// Session and Device are the cookies that the browser has from an earlier sign-in, if anything.
	Session, Device string
}

func (v Visit) from() string {
	if !v.Address.IsValid() {
		return ""
	}
	return " from " + v.Address.String()
}

// Session is what a browser keeps once it has signed in.
type Session struct {
	Secret string
	Life   time.Duration
	// Device is the cookie that a right password earns. With it, the browser has a limit on wrong passwords
	// of its own, so strangers who use up the account's limit cannot lock the user out.
	Device string
}

// anonymous is the actor of a failed sign-in.
var anonymous = access.Caller{Name: "(anonymous)"}

// beginSession signs in a user whose row the caller has locked. It replaces the session that the browser had.
func (s *SignIn) beginSession(tx *store.Tx, v Visit, user access.User, how string) (Session, error) {
	c, err := userCaller(tx, user.ID)
	if err != nil {
		return Session{}, err
	}
	if _, err := usecase.Optional(tx.EndSession(v.Session)); err != nil {
		return Session{}, fmt.Errorf("end the session: %w", err)
	}
	if err := s.RecordAudit(tx, c, access.Scope{}, "session.begin", user.Name, how+v.from()); err != nil {
		return Session{}, fmt.Errorf("write the audit event: %w", err)
	}
	return s.addSession(tx, user)
}

func (s *SignIn) addSession(tx *store.Tx, user access.User) (Session, error) {
	session := Session{Secret: ident.NewSecret("session"), Life: s.SessionLife}
	if session.Life == 0 {
		session.Life = signin.DefaultSessionLife
	}
	if err := tx.SweepSignIns(s.Now()); err != nil {
		return session, fmt.Errorf("delete expired sign-ins: %w", err)
	}
	return session, tx.AddSession(session.Secret, user.ID, s.Now().Add(session.Life))
}

// SessionCaller returns whose session it is, with the rights that they have now.
func (s *SignIn) SessionCaller(ctx context.Context, secret string) (access.Caller, error) {
	c, err := usecase.View(ctx, s.Env, func(tx *store.Tx) (access.Caller, error) {
		userID, err := tx.SessionUser(secret, s.Now())
		if err != nil {
			return access.Caller{}, fmt.Errorf("read the session: %w", err)
		}
		return userCaller(tx, userID)
	})
	if errors.Is(err, store.ErrNotFound) {
		err = fault.New(fault.Unauthenticated, "you are not signed in, or your session has ended; sign in again")
	}
	return c, err
}

// SignOut ends the visit's session, if it has one.
func (s *SignIn) SignOut(ctx context.Context, v Visit) error {
	return s.Store.Update(ctx, func(tx *store.Tx) error {
		userID, err := usecase.Optional(tx.EndSession(v.Session))
		if err != nil || userID == "" {
			return err
		}
		user, err := tx.User(userID)
		if err != nil {
			return fmt.Errorf("read the user: %w", err)
		}
		return s.RecordAudit(tx, asItself(user), access.Scope{}, "session.end", user.Name, "signed out"+v.from())
	})
}

// asItself returns a user as the actor of an audit event. The result has no rights.
func asItself(user access.User) access.Caller {
	return access.Caller{Kind: access.KindUser, ID: user.ID, Name: user.Name}
}

// refuseSignIn audits a failed sign-in that is not a wrong password, and returns its cause.
func (s *SignIn) refuseSignIn(ctx context.Context, v Visit, target string, cause error) error {
	limit := signin.NoiseLimit(v.Address)
	err := s.Store.Update(ctx, func(tx *store.Tx) error {
		failures, err := tx.CountFailure(limit, s.Now())
		if err != nil || failures.Count > limit.Most {
			return err
		}
		return s.auditFailure(tx, target, "refused"+v.from()+": "+fault.Message(cause))
	})
	if err != nil {
		return err
	}
	return cause
}

func (s *SignIn) auditFailure(tx *store.Tx, target, detail string) error {
	if err := tx.SweepSignIns(s.Now()); err != nil {
		return fmt.Errorf("delete expired sign-ins: %w", err)
	}
	return s.RecordAudit(tx, anonymous, access.Scope{}, "session.refuse", target, detail)
}

// signInMethodOf says how a user signs in.
func signInMethodOf(user access.User) protocol.SignInMethod {
	switch {
	case user.OIDC != access.OIDCIdentity{}:
		return protocol.BySSO
	case user.PasswordHash != "":
		return protocol.ByPassword
	}
	return protocol.ByLink
}

// SignIn says how the caller signs in, and to which organizations.
func (s *SignIn) SignIn(ctx context.Context, c access.Caller) (protocol.SignIn, error) {
	return usecase.View(ctx, s.Env, func(tx *store.Tx) (protocol.SignIn, error) {
		if err := requirePerson(c); err != nil {
			return protocol.SignIn{}, err
		}
		user, err := tx.User(c.ID)
		if err != nil {
			return protocol.SignIn{}, authz.NameNotFound(err, "user %q", c.Name)
		}
		who := protocol.SignIn{User: user.Name, Method: signInMethodOf(user), Organizations: []string{}}
		orgs, err := tx.Organizations(c.Discoverable())
		for _, org := range orgs {
			who.Organizations = append(who.Organizations, org.Name)
		}
		return who, err
	})
}

func requirePerson(c access.Caller) error {
	if err := c.Require(access.UseAPI, access.Scope{}); err != nil || c.Kind == access.KindUser {
		return err
	}
	return fault.New(fault.Forbidden, "only users sign in, and this is the token of %s", c.Name)
}

// localUser finds the user whose sign-in the caller wants to change: themselves if name is empty,
// or else anyone, for a site admin.
func localUser(tx *store.Tx, c access.Caller, name string) (user access.User, err error) {
	if err := requirePerson(c); err != nil {
		return user, err
	}
	if name == "" {
		name = c.Name
		user, err = tx.User(c.ID)
	} else {
		if err := c.Require(access.SiteAdmin, access.Scope{}); err != nil {
			return user, err
		}
		user, err = tx.UserByName(name)
	}
	if err != nil {
		return user, authz.NameNotFound(err, "user %q", name)
	}
	if signInMethodOf(user) == protocol.BySSO {
		// A password or a link would be a way in that the provider cannot close.
		return user, fault.New(fault.Conflict,
			"%s signs in through the identity provider, and so has neither a password nor links", user.Name)
	}
	return user, nil
}

// lockLocalUser is localUser for a change.
func lockLocalUser(tx *store.Tx, c access.Caller, name string) (access.User, error) {
	user, err := localUser(tx, c, name)
	if err != nil {
		return user, err
	}
	locked, err := tx.LockUser(user.ID)
	return locked, authz.NameNotFound(err, "user %q", user.Name)
}
