package account

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/ident"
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

// managedOwner is a TokenOwner whose tokens the caller may manage.
type managedOwner struct {
	kind     access.Kind
	id, name string
	scope    access.Scope
}

func (o TokenOwner) findFor(tx *store.Tx, c access.Caller) (managedOwner, error) {
	switch o.Kind {
	case access.KindUser:
		return o.findUser(tx, c)
	case access.KindTeam:
		team, err := teamFor(tx, c, o.Ref)
		// A team's token does not count as a member, or it could outlive its expiry by making another token.
		member := c.Kind == access.KindUser && slices.Contains(c.Teams, team.ID)
		if err == nil && (!team.MembersManageTokens || !member) {
			err = c.Require(team.Needs(access.ManageTeams), team.Scope())
		}
		return managedOwner{o.Kind, team.ID, team.Name, team.Scope()}, err
	}
	org, err := tx.OrganizationByName(o.Org)
	if o.ID != "" {
		org, err = tx.Organization(o.ID)
	}
	if err == nil {
		err = c.Require(access.OrgOwner, org.Scope())
	}
	return managedOwner{o.Kind, org.ID, org.Name, org.Scope()}, authz.NameNotFound(err, "organization %q", o.Org)
}

func (o TokenOwner) findUser(tx *store.Tx, c access.Caller) (managedOwner, error) {
	if o.Name+o.ID == "" && c.Kind != access.KindUser {
		return managedOwner{}, fault.New(fault.Forbidden, "%s is not a user; name a team or the organization", c.Name)
	}
	user, err := tx.User(cmp.Or(o.ID, c.ID))
	if o.Name != "" {
		user, err = tx.UserByName(o.Name)
	}
	if err == nil && (user.Invited || user.ID != c.ID && !c.SiteAdmin) {
		err = access.ErrHidden
	}
	return managedOwner{kind: o.Kind, id: user.ID, name: user.Name}, authz.NameNotFound(err, "user %q", o.Name+o.ID)
}

func (o managedOwner) describe(t access.Token) protocol.APIToken {
	return protocol.APIToken{
		ID:          t.ID,
		Kind:        t.Kind,
		Owner:       o.name,
		OwnerID:     o.id,
		Description: t.Description,
		Sole:        t.Sole,
		CreatedBy:   t.CreatedBy,
		CreatedByID: t.CreatedByID,
		CreatedAt:   t.CreatedAt,
		ExpiresAt:   t.ExpiresAt,
		LastUsedAt:  t.LastUsedAt,
	}
}

func (o managedOwner) tokens(tx *store.Tx) ([]protocol.APIToken, error) {
	tokens, err := tx.TokensOf(o.id)
	return describeAll(slices.DeleteFunc(tokens, func(t access.Token) bool { return t.Kind != o.kind }), o.describe), err
}

// Tokens lists an owner's tokens, oldest first.
func (s *Tokens) Tokens(ctx context.Context, c access.Caller, of TokenOwner) ([]protocol.APIToken, error) {
	return usecase.View(ctx, s.Env, func(tx *store.Tx) ([]protocol.APIToken, error) {
		owner, err := of.findFor(tx, c)
		if err != nil {
			return nil, err
		}
		return owner.tokens(tx)
	})
}

// TeamTokens lists the tokens of all those teams of an organization whose tokens the caller may manage.
func (s *Tokens) TeamTokens(ctx context.Context, c access.Caller, orgName string) ([]protocol.APIToken, error) {
	return authz.ReadOrg(ctx, s.Env, c, orgName, func(tx *store.Tx, orgID string) ([]protocol.APIToken, error) {
		all := []protocol.APIToken{}
		teams, err := tx.Teams(orgID)
		if err != nil {
			return nil, fmt.Errorf("read the teams: %w", err)
		}
		for _, team := range teams {
			owner, err := TokenOwner{access.KindTeam, authz.Ref{ID: team.ID}}.findFor(tx, c)
			if fault.CodeOf(err) != "" {
				continue
			}
			if err != nil {
				return nil, fmt.Errorf("read team %s: %w", team.Name, err)
			}
			some, err := owner.tokens(tx)
			if err != nil {
				return nil, fmt.Errorf("read the tokens of team %s: %w", team.Name, err)
			}
			all = append(all, some...)
		}
		return all, nil
	})
}

// CreateToken makes a token, and returns it with its secret.
func (s *Tokens) CreateToken(
	ctx context.Context, c access.Caller, of TokenOwner, req protocol.TokenRequest,
) (created protocol.APIToken, err error) {
	err = s.Store.Update(ctx, func(tx *store.Tx) error {
		owner, err := of.findFor(tx, c)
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
		if err := s.makeRoom(tx, c, owner, req.Sole); err != nil {
			return err
		}
		issued, err := issueToken(s.Env, tx, c, access.Token{
			Kind:        owner.kind,
			OwnerID:     owner.id,
			Description: req.Description,
			ExpiresAt:   expiry,
			Sole:        req.Sole,
		}, owner.scope, owner.name)
		created = owner.describe(issued.Token)
		created.Token = issued.Secret
		return err
	})
	return created, err
}

// issuedToken is a new token with its secret, which is never shown again.
type issuedToken struct {
	access.Token
	Secret string
}

// issueToken stores and audits a token, for a caller whose right to it has been checked.
// The caller fills in t's kind, owner, description and expiry. The scope and the owner's name are for the audit log.
func issueToken(
	env *usecase.Env, tx *store.Tx, c access.Caller, t access.Token, scope access.Scope, owner string,
) (issuedToken, error) {
	prefix := "furrow"
	if t.Kind != access.KindUser {
		prefix += "_" + string(t.Kind)
	}
	t.ID = ident.New("at")
	t.CreatedBy = c.Name
	t.CreatedByID = c.ID
	t.CreatedAt = env.Now().UTC()
	issued := issuedToken{t, ident.NewSecret(prefix)}
	if err := tx.AddToken(t, issued.Secret); err != nil {
		return issued, fmt.Errorf("store the token: %w", err)
	}
	return issued, env.RecordAudit(tx, c, scope, "token.create", owner, string(t.Kind)+" token "+t.ID)
}

// makeRoom revokes the token that a new sole token replaces, and refuses a token beyond the owner's limit.
func (s *Tokens) makeRoom(tx *store.Tx, c access.Caller, owner managedOwner, sole bool) error {
	if owner.scope.Org != "" {
		if err := tx.LockOrganization(owner.scope.Org); err != nil {
			return fmt.Errorf("lock the organization: %w", err)
		}
	}
	have, err := owner.tokens(tx)
	if err != nil {
		return err
	}
	if i := slices.IndexFunc(have, func(t protocol.APIToken) bool { return t.Sole }); sole && i >= 0 {
		return s.revoke(tx, c, owner, have[i].ID)
	}
	if len(have) >= maxTokens {
		return fault.New(fault.Invalid, "%s has %d tokens, which is the limit; revoke some", owner.name, maxTokens)
	}
	return nil
}

func (s *Tokens) revoke(tx *store.Tx, c access.Caller, owner managedOwner, id string) error {
	if err := tx.DeleteToken(id); err != nil {
		return fmt.Errorf("delete the token: %w", err)
	}
	return s.RecordAudit(tx, c, owner.scope, "token.revoke", owner.name, string(owner.kind)+" token "+id)
}

// tokenFor finds a token that the caller may manage. Any other token is hidden.
func tokenFor(tx *store.Tx, c access.Caller, id string) (t access.Token, owner managedOwner, err error) {
	t, err = tx.Token(id)
	if err == nil {
		owner, err = TokenOwner{t.Kind, authz.Ref{ID: t.OwnerID}}.findFor(tx, c)
	}
	if fault.CodeOf(err) != "" {
		err = access.ErrHidden
	}
	return t, owner, authz.NameNotFound(err, "token %q", id)
}

// Token reads what is known of a token.
func (s *Tokens) Token(ctx context.Context, c access.Caller, id string) (protocol.APIToken, error) {
	return usecase.View(ctx, s.Env, func(tx *store.Tx) (protocol.APIToken, error) {
		t, owner, err := tokenFor(tx, c, id)
		return owner.describe(t), err
	})
}

// RevokeToken ends a token at once.
func (s *Tokens) RevokeToken(ctx context.Context, c access.Caller, id string) error {
	return s.Store.Update(ctx, func(tx *store.Tx) error {
		_, owner, err := tokenFor(tx, c, id)
		if err != nil {
			return err
		}
		return s.revoke(tx, c, owner, id)
	})
}
