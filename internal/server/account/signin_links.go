package account

import (
	"context"
	"errors"
	"fmt"
	"time"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/ident"
	"furrow/internal/core/signin"
	"furrow/internal/protocol"
	"furrow/internal/server/store"
)

// CreateSignInLink makes a link that signs the caller in once. A site admin may ask for the link of any user.
func (s *SignIn) CreateSignInLink(
	ctx context.Context, c access.Caller, r protocol.LinkRequest,
) (link protocol.SignInLink, err error) {
	err = s.Store.Update(ctx, func(tx *store.Tx) error {
		user, err := lockLocalUser(tx, c, r.User)
		if err != nil {
			return err
		}
		if user.Disabled {
			return fault.New(fault.Conflict, "%s is disabled, and cannot sign in; enable them first", user.Name)
		}
		if r.ResetPassword {
			// Otherwise a stolen token or session could replace the password without knowing it.
			if err := c.Require(access.SiteAdmin, access.Scope{}); err != nil {
				return err
			}
			user.PasswordHash = ""
			if err := s.replacePassword(tx, c, user, "password.reset"); err != nil {
				return err
			}
		}
		link, err = s.addLink(tx, c, user, user.ID != c.ID)
		return err
	})
	return link, err
}

func (s *SignIn) addLink(
	tx *store.Tx, c access.Caller, user access.User, invitation bool,
) (protocol.SignInLink, error) {
	path, life := signin.LinkPath, signin.LinkLife
	if invitation {
		path = signin.InvitationPath
		life = signin.InvitationLife
	}
	code := ident.NewSecret("link")
	link := protocol.SignInLink{
		User:      user.Name,
		Path:      path + "?code=" + code,
		ExpiresAt: s.Now().Add(life).UTC().Truncate(time.Second),
	}
	if err := tx.AddTicket(code, store.Ticket{UserID: user.ID}, link.ExpiresAt); err != nil {
		return link, fmt.Errorf("store the code: %w", err)
	}
	return link, s.RecordAudit(
		tx, c, access.Scope{}, "session.link", user.Name,
		"good for one sign-in until "+link.ExpiresAt.Format(time.RFC3339),
	)
}

// SignInWithLink begins a browser's session, and uses the link up.
func (s *SignIn) SignInWithLink(ctx context.Context, v Visit, code string) (session Session, err error) {
	target := "(unknown link)"
	err = s.Store.Update(ctx, func(tx *store.Tx) error {
		ticket, err := tx.TakeTicket(code, s.Now())
		if err != nil {
			return fmt.Errorf("redeem the code: %w", err)
		}
		if ticket.Authorization != nil {
			return store.ErrNotFound
		}
		user, err := tx.LockUser(ticket.UserID)
		if err != nil {
			return fmt.Errorf("lock the user: %w", err)
		}
		target = user.Name
		session, err = s.beginSession(tx, v, user, "with a link")
		return err
	})
	if errors.Is(err, store.ErrNotFound) {
		err = fault.New(fault.Unauthenticated, "this link has been used, or has expired; `furrow link` prints a new one")
	}
	if fault.CodeOf(err) != "" {
		err = s.refuseSignIn(ctx, v, target, err)
	}
	return session, err
}

// RegainAdmin lets an operator back in as the user admin, whatever has become of that user. It returns
// a new token, and a link with which to choose a new password. Only someone who can open the database gets here.
func (s *SignIn) RegainAdmin(ctx context.Context, operator string) (token string, link protocol.SignInLink, err error) {
	c := access.Caller{Name: "operator:" + operator}
	err = s.Store.Update(ctx, func(tx *store.Tx) error {
		admin, err := tx.LockUser(access.AdminID)
		if errors.Is(err, store.ErrNotFound) {
			return fault.New(fault.Conflict, "no server has started on this database; check --data and --database")
		}
		if err != nil {
			return fmt.Errorf("lock the user admin: %w", err)
		}
		admin.SiteAdmin = true
		admin.Disabled = false
		admin.PasswordHash = ""
		if err := s.replacePassword(tx, c, admin, "user.regain"); err != nil {
			return err
		}
		issued, err := issueToken(s.Env, tx, c, access.Token{
			Kind:        access.KindUser,
			OwnerID:     admin.ID,
			Description: "furrow regain-admin",
		}, access.Scope{}, admin.Name)
		if err != nil {
			return err
		}
		token = issued.Secret
		link, err = s.addLink(tx, c, admin, false)
		return err
	})
	return token, link, err
}
