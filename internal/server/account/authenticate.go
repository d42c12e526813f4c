package account

import (
	"context"
	"crypto/subtle"
	"errors"
	"fmt"
	"strings"
	"time"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// lastUseStep is how closely a token's last use is recorded, so that requests do not each cost a write.
const lastUseStep = 10 * time.Minute

// Authenticate returns whom a token belongs to, with all their rights. Package dispatch knows the tokens of runs.
func (s *Tokens) Authenticate(ctx context.Context, secret string) (access.Caller, error) {
	if subtle.ConstantTimeCompare([]byte(secret), []byte(s.localToken)) == 1 {
		return embeddedWorker, nil
	}
	if strings.HasPrefix(secret, WorkerTokenPrefix+"_") {
		return s.authenticateWorker(ctx, secret)
	}
	var token access.Token
	now := s.Now()
	caller, err := usecase.View(ctx, s.Env, func(tx *store.Tx) (c access.Caller, err error) {
		token, err = tx.TokenBySecret(secret)
		if err != nil {
			return c, fmt.Errorf("look up the token: %w", err)
		}
		if token.Expired(now) {
			return c, fault.New(fault.Unauthenticated, "the token expired at %s; run `furrow login`, or get a new one",
				token.ExpiresAt.Format(time.RFC3339))
		}
		c, err = tokenCaller(tx, token)
		c.TokenID = token.ID
		return c, err
	})
	if errors.Is(err, store.ErrNotFound) {
		err = fault.New(fault.Unauthenticated,
			"the token is missing or unknown; run `furrow login`, or `. DIR/env` with the server's data directory")
	}
	if err != nil {
		return access.Caller{}, err
	}
	if now.Sub(token.LastUsedAt) >= lastUseStep {
		s.recordUse(ctx, token.ID, now)
	}
	return caller, nil
}

// recordUse only logs a failure, because a database that takes no writes can still be read.
func (s *Tokens) recordUse(ctx context.Context, tokenID string, now time.Time) {
	err := s.Store.Update(ctx, func(tx *store.Tx) error { return tx.TouchToken(tokenID, now) })
	if err != nil && ctx.Err() == nil {
		s.Log.Warn("a token's use was not recorded", "token", tokenID, "error", err)
	}
}

// tokenCaller returns the owner of a stored token, with all their rights.
func tokenCaller(tx *store.Tx, token access.Token) (access.Caller, error) {
	switch token.Kind {
	case access.KindUser:
		return userCaller(tx, token.OwnerID)
	case access.KindTeam:
		team, err := tx.Team(token.OwnerID)
		if err != nil {
			return access.Caller{}, fmt.Errorf("read the team: %w", err)
		}
		c := access.Caller{Kind: access.KindTeam, ID: team.ID, Name: "team:" + team.Name}
		holdings, err := tx.TeamHoldings(team.ID)
		c.Join(holdings.Teams, holdings.Grants)
		return c, err
	case access.KindOrganization:
		org, err := tx.Organization(token.OwnerID)
		return access.Caller{
			Kind:   access.KindOrganization,
			ID:     org.ID,
			Name:   "organization:" + org.Name,
			Member: []string{org.ID},
			Owner:  []string{org.ID},
		}, err
	case access.KindAudit:
		org, err := tx.Organization(token.OwnerID)
		return access.Caller{Kind: access.KindAudit, ID: org.ID, Name: "audit:" + org.Name, Member: []string{org.ID}}, err
	}
	return access.Caller{}, store.ErrNotFound
}

// userCaller returns a user with all their rights. A disabled user is refused.
func userCaller(tx *store.Tx, userID string) (access.Caller, error) {
	user, err := tx.User(userID)
	if err != nil {
		return access.Caller{}, fmt.Errorf("read the user: %w", err)
	}
	if user.Disabled {
		return access.Caller{}, fault.New(fault.Unauthenticated, "the user %s is disabled; ask a site admin", user.Name)
	}
	c := access.Caller{Kind: access.KindUser, ID: user.ID, Name: user.Name, SiteAdmin: user.SiteAdmin}
	holdings, err := tx.UserHoldings(user.ID)
	c.Member = holdings.OrgIDs
	c.Join(holdings.Teams, holdings.Grants)
	return c, err
}
