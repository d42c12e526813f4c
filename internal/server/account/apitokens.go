package account

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/protocol"
	"furrow/internal/server/authz"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

const (
	// tokenYears is how long a token lasts if nobody says, as in HCP Terraform.
	tokenYears = 2
	// maxTokens is how many tokens one user, team or organization may be given through the API.
	maxTokens = 200
)

// TokenOwner names a user, a team or an organization, as Kind says. Audit tokens are an organization's.
// A user with neither name nor ID is the caller.
type TokenOwner struct {
	Kind access.Kind
	authz.Ref
}

// tokenOwner is a TokenOwner whose tokens the caller may manage.
type tokenOwner struct {
	kind     access.Kind
	id, name string
	scope    access.Scope
}

func (o TokenOwner) findFor(tx *store.Tx, c access.Caller) (tokenOwner, error) {
	switch o.Kind {
	case access.KindUser:
		return o.findUser(tx, c)
	case access.KindTeam:
		team, err := teamFor(tx, c, o.Ref)
		// A team's token is not one of its members, and so cannot outlive itself by making another.
		if err == nil && (!team.MembersManageTokens || c.Kind != access.KindUser || !slices.Contains(c.Teams, team.ID)) {
			err = c.Require(team.Needs(access.ManageTeams), team.Scope())
		}
		return tokenOwner{o.Kind, team.ID, team.Name, team.Scope()}, err
	}
	org, err := tx.OrganizationByName(o.Org)
	if o.ID != "" {
		org, err = tx.Organization(o.ID)
	}
	if err == nil {
		err = c.Require(access.OrgOwner, org.Scope())
	}
	return tokenOwner{o.Kind, org.ID, org.Name, org.Scope()}, authz.NameNotFound(err, "organization %q", o.Org)
}

func (o TokenOwner) findUser(tx *store.Tx, c access.Caller) (tokenOwner, error) {
	if o.Name+o.ID == "" && c.Kind != access.KindUser {
		return tokenOwner{}, fault.New(fault.Forbidden, "%s is not a user; name a team or the organization", c.Name)
	}
	user, err := tx.User(cmp.Or(o.ID, c.ID))
	if o.Name != "" {
		user, err = tx.UserByName(o.Name)
	}
	if err == nil && (user.Invited || user.ID != c.ID && !c.SiteAdmin) {
		err = access.ErrHidden
	}
	return tokenOwner{kind: o.Kind, id: user.ID, name: user.Name}, authz.NameNotFound(err, "user %q", o.Name+o.ID)
}

func (h tokenOwner) describe(t access.Token) protocol.APIToken {
	return protocol.APIToken{
		ID:          t.ID,
		Kind:        t.Kind,
		Owner:       h.name,
		OwnerID:     h.id,
		Description: t.Description,
		Sole:        t.Sole,
		CreatedBy:   t.CreatedBy,
		CreatedByID: t.CreatedByID,
		CreatedAt:   t.CreatedAt,
		ExpiresAt:   t.ExpiresAt,
		LastUsedAt:  t.LastUsedAt,
	}
}

func (h tokenOwner) tokens(tx *store.Tx) ([]protocol.APIToken, error) {
	tokens, err := tx.TokensOf(h.id)
	return describeAll(slices.DeleteFunc(tokens, func(t access.Token) bool { return t.Kind != h.kind }), h.describe), err
}

// Tokens lists an owner's tokens, oldest first.
func (s *Tokens) Tokens(ctx context.Context, c access.Caller, owner TokenOwner) ([]protocol.APIToken, error) {
	return usecase.View(ctx, s.Env, func(tx *store.Tx) ([]protocol.APIToken, error) {
		h, err := owner.findFor(tx, c)
		if err != nil {
			return nil, err
		}
		return h.tokens(tx)
	})
}

// TeamTokens lists the tokens of all those teams of an organization whose tokens the caller may manage.
func (s *Tokens) TeamTokens(ctx context.Context, c access.Caller, orgName string) ([]protocol.APIToken, error) {
	return authz.ReadOrg(ctx, s.Env, c, orgName, func(tx *store.Tx, orgID string) ([]protocol.APIToken, error) {
		all := []protocol.APIToken{}
		teams, err := tx.Teams(orgID)
		if err != nil {
			return nil, err
		}
		for _, team := range teams {
			h, err := TokenOwner{access.KindTeam, authz.Ref{ID: team.ID}}.findFor(tx, c)
			if fault.CodeOf(err) != "" {
				continue
			}
			some, listErr := h.tokens(tx)
			if err := errors.Join(err, listErr); err != nil {
				return nil, err
			}
			all = append(all, some...)
		}
		return all, nil
	})
}

// CreateToken makes a token, and returns it with its secret.
func (s *Tokens) CreateToken(
	ctx context.Context, c access.Caller, owner TokenOwner, req protocol.TokenRequest,
) (created protocol.APIToken, err error) {
	err = s.Store.Update(ctx, func(tx *store.Tx) error {
		h, err := owner.findFor(tx, c)
		if err != nil {
			return err
		}
		if err := access.CheckText("description", req.Description); err != nil {
			return err
		}
		now := s.Now().UTC()
		expiry := cmp.Or(req.ExpiresAt, now.AddDate(tokenYears, 0, 0)).UTC().Truncate(time.Second)
		if !expiry.After(now) {
			return fault.New(fault.Invalid, "the token would have expired already, at %s; give a later time",
				expiry.Format(time.RFC3339))
		}
		if err := s.makeRoom(tx, c, h, req.Sole); err != nil {
			return err
		}
		issued, err := issueToken(s.Env, tx, c, access.Token{
			Kind:        h.kind,
			OwnerID:     h.id,
			Description: req.Description,
			ExpiresAt:   expiry,
			Sole:        req.Sole,
		}, h.scope, h.name)
		created = h.describe(issued.Token)
		created.Token = issued.Secret
		return err
	})
	return created, err
}

// makeRoom revokes the token that a new sole one replaces, and refuses a token too many.
func (s *Tokens) makeRoom(tx *store.Tx, c access.Caller, h tokenOwner, sole bool) error {
	if h.scope.Org != "" {
		if err := tx.LockOrganization(h.scope.Org); err != nil {
			return err
		}
	}
	have, err := h.tokens(tx)
	if err != nil {
		return err
	}
	if i := slices.IndexFunc(have, func(t protocol.APIToken) bool { return t.Sole }); sole && i >= 0 {
		return s.revoke(tx, c, h, have[i].ID)
	}
	if len(have) >= maxTokens {
		return fault.New(fault.Invalid, "%s has %d tokens, which is the limit; revoke some", h.name, maxTokens)
	}
	return nil
}

func (s *Tokens) revoke(tx *store.Tx, c access.Caller, h tokenOwner, id string) error {
	if err := tx.DeleteToken(id); err != nil {
		return err
	}
	return s.RecordAudit(tx, c, h.scope, "token.revoke", h.name, string(h.kind)+" token "+id)
}

// tokenFor finds a token that the caller may manage. Any other is hidden.
func tokenFor(tx *store.Tx, c access.Caller, id string) (t access.Token, h tokenOwner, err error) {
	t, err = tx.Token(id)
	if err == nil {
		h, err = TokenOwner{t.Kind, authz.Ref{ID: t.OwnerID}}.findFor(tx, c)
	}
	if fault.CodeOf(err) != "" {
		err = access.ErrHidden
	}
	return t, h, authz.NameNotFound(err, "token %q", id)
}

// Token reads what is known of a token.
func (s *Tokens) Token(ctx context.Context, c access.Caller, id string) (protocol.APIToken, error) {
	return usecase.View(ctx, s.Env, func(tx *store.Tx) (protocol.APIToken, error) {
		t, h, err := tokenFor(tx, c, id)
		return h.describe(t), err
	})
}

// RevokeToken ends a token at once.
func (s *Tokens) RevokeToken(ctx context.Context, c access.Caller, id string) error {
	return s.Store.Update(ctx, func(tx *store.Tx) error {
		_, h, err := tokenFor(tx, c, id)
		if err != nil {
			return err
		}
		return s.revoke(tx, c, h, id)
	})
}
