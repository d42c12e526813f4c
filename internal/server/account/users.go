package account

import (
	"context"
	"fmt"
	"slices"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/ident"
	"furrow/internal/protocol"
	"furrow/internal/server/authz"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

func describeUser(u access.User) protocol.User {
	return protocol.User{
		ID:        u.ID,
		Name:      u.Name,
		Email:     u.Email,
		SiteAdmin: u.SiteAdmin,
		Disabled:  u.Disabled && !u.Invited,
		Invited:   u.Invited,
		CreatedAt: u.CreatedAt,
	}
}

// describeAccount adds what only a site admin is told.
func describeAccount(u access.User) protocol.User {
	described := describeUser(u)
	described.SignIn = signInMethodOf(u)
	return described
}

// Whoami says who the caller is.
func (s *Users) Whoami(ctx context.Context, c access.Caller) (protocol.Account, error) {
	return usecase.View(ctx, s.Env, func(tx *store.Tx) (protocol.Account, error) {
		account := protocol.Account{
			Kind:          c.Kind,
			ID:            c.ID,
			Name:          c.Name,
			SiteAdmin:     c.SiteAdmin,
			TokenID:       c.TokenID,
			Organizations: []string{},
			Teams:         []string{},
		}
		for _, id := range c.Member {
			org, err := tx.Organization(id)
			if err != nil {
				return account, fmt.Errorf("read the organization: %w", err)
			}
			teams, err := tx.Teams(id)
			if err != nil {
				return account, fmt.Errorf("read the teams: %w", err)
			}
			account.Organizations = append(account.Organizations, org.Name)
			for _, team := range slices.DeleteFunc(teams, func(t access.Team) bool { return !slices.Contains(c.Teams, t.ID) }) {
				account.Teams = append(account.Teams, org.Name+"/"+team.Name)
			}
		}
		slices.Sort(account.Organizations)
		slices.Sort(account.Teams)
		user, err := usecase.Optional(tx.User(c.ID))
		account.Email = user.Email
		return account, err
	})
}

// Users reads a page of the server's users, by name.
func (s *Users) Users(ctx context.Context, c access.Caller, after string) (protocol.Page[protocol.User], error) {
	return usecase.View(ctx, s.Env, func(tx *store.Tx) (none protocol.Page[protocol.User], err error) {
		if err := c.Require(access.SiteAdmin, access.Scope{}); err != nil {
			return none, err
		}
		users, err := tx.UsersAfter(after, usecase.PageSize)
		if err != nil {
			return none, fmt.Errorf("read the users: %w", err)
		}
		name := func(u access.User) string { return u.Name }
		return usecase.Page(users, name, nil, func(u access.User) (protocol.User, error) { return describeAccount(u), nil })
	})
}

// User reads a user.
func (s *Users) User(ctx context.Context, c access.Caller, name string) (protocol.User, error) {
	return usecase.View(ctx, s.Env, func(tx *store.Tx) (none protocol.User, err error) {
		if err := c.Require(access.SiteAdmin, access.Scope{}); err != nil {
			return none, err
		}
		user, err := tx.UserByName(name)
		return describeAccount(user), authz.NameNotFound(err, "user %q", name)
	})
}

func (s *Users) saveUser(
	tx *store.Tx, c access.Caller, user access.User, change protocol.UserChange, action string,
) (none protocol.User, err error) {
	var done usecase.Edits
	usecase.Edit(&done, "siteAdmin", &user.SiteAdmin, change.SiteAdmin)
	usecase.Edit(&done, "disabled", &user.Disabled, change.Disabled)
	if len(done) > 0 {
		if err := keepAdmin(c, user); err != nil {
			return none, err
		}
	}
	usecase.Edit(&done, "email", &user.Email, change.Email)
	if err := access.CheckEmail(user.Email); err != nil {
		return none, err
	}
	if user.Invited {
		return none, fault.New(fault.Invalid, "%s is only an invitation; create a user with its email address", user.Name)
	}
	if err := tx.SaveUser(user); err != nil {
		return none, fmt.Errorf("save the user: %w", err)
	}
	// Their sessions must not come back if they are enabled again.
	if user.Disabled {
		if err := tx.EndSessions(user.ID); err != nil {
			return none, fmt.Errorf("end the user's sessions: %w", err)
		}
	}
	if err := s.RecordAudit(tx, c, access.Scope{}, action, user.Name, done.String()); err != nil {
		return none, fmt.Errorf("write the audit event: %w", err)
	}
	if change.Email == nil {
		return describeUser(user), nil
	}
	return describeUser(user), acceptInvitations(s.Env, tx, user)
}

// keepAdmin refuses a change that could leave the server with no site admin.
func keepAdmin(c access.Caller, user access.User) error {
	switch user.ID {
	case access.AdminID:
		return fault.New(fault.Invalid,
			"the user %s is how an operator regains access, and stays a site admin; revoke its tokens instead", user.Name)
	case c.ID:
		return fault.New(fault.Invalid, "you cannot demote, disable or delete yourself; ask another site admin")
	}
	return nil
}

// CreateUser makes a user, who has no password and no rights yet.
func (s *Users) CreateUser(
	ctx context.Context, c access.Caller, req protocol.UserRequest,
) (created protocol.User, err error) {
	if err := c.Require(access.SiteAdmin, access.Scope{}); err != nil {
		return created, err
	}
	if err := ident.CheckName(req.Name); err != nil {
		return created, err
	}
	err = s.Store.Update(ctx, func(tx *store.Tx) error {
		twin, err := usecase.Optional(tx.UserByName(req.Name))
		if err != nil {
			return fmt.Errorf("look up the user: %w", err)
		}
		if twin.ID != "" {
			return authz.Taken("user", req.Name)
		}
		created, err = s.saveUser(tx, c, access.User{
			ID:        ident.New("user"),
			Name:      req.Name,
			CreatedAt: s.Now().UTC(),
		}, req.UserChange, "user.create")
		return err
	})
	return created, err
}

func (s *Users) changeUser(
	ctx context.Context, c access.Caller, name string, fn func(*store.Tx, access.User) error,
) error {
	if err := c.Require(access.SiteAdmin, access.Scope{}); err != nil {
		return err
	}
	return s.Store.Update(ctx, func(tx *store.Tx) error {
		user, err := tx.UserByName(name)
		if err == nil {
			user, err = tx.LockUser(user.ID)
		}
		if err != nil {
			return authz.NameNotFound(err, "user %q", name)
		}
		return fn(tx, user)
	})
}

// UpdateUser changes a user.
func (s *Users) UpdateUser(
	ctx context.Context, c access.Caller, name string, change protocol.UserChange,
) (changed protocol.User, err error) {
	err = s.changeUser(ctx, c, name, func(tx *store.Tx, user access.User) error {
		changed, err = s.saveUser(tx, c, user, change, "user.update")
		return err
	})
	return changed, err
}

// DeleteUser deletes a user, with their memberships and tokens.
func (s *Users) DeleteUser(ctx context.Context, c access.Caller, name string) error {
	return s.changeUser(ctx, c, name, func(tx *store.Tx, user access.User) error {
		if err := keepAdmin(c, user); err != nil {
			return err
		}
		if err := tx.DeleteUser(user.ID); err != nil {
			return fmt.Errorf("delete the user: %w", err)
		}
		return s.RecordAudit(tx, c, access.Scope{}, "user.delete", user.Name, "")
	})
}
