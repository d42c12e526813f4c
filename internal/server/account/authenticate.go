package account

import (
	"context"
	"crypto/subtle"
	"errors"
	"slices"
	"strings"
	"time"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/ident"
	"furrow/internal/protocol"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// lastUseStep is how closely a token's last use is recorded, so that requests do not each cost a write.
const lastUseStep = 10 * time.Minute

// Bootstrap makes the user admin and the default organization, and returns a token of admin's: known,
// if that is one, or else a new one. Only someone who can open the database gets here.
func (s *Tokens) Bootstrap(ctx context.Context, known string) (token string, err error) {
	err = s.Store.Update(ctx, func(tx *store.Tx) error {
		admin, err := s.addDefaults(tx)
		if err != nil {
			return err
		}
		stored, err := usecase.Optional(tx.TokenBySecret(known))
		token = known
		if err != nil || stored.OwnerID == admin.ID && !stored.Expired(s.Now()) {
			return err
		}
		self := access.Caller{Kind: access.KindUser, ID: admin.ID, Name: admin.Name}
		issued, err := issueToken(
			s.Env, tx, self,
			access.Token{Kind: access.KindUser, OwnerID: admin.ID, Description: "the data directory's env file"},
			access.Scope{}, admin.Name,
		)
		token = issued.Secret
		return err
	})
	return token, err
}

// BootstrapWithoutToken is Bootstrap for a server that has nowhere to keep a token.
func (s *Tokens) BootstrapWithoutToken(ctx context.Context) error {
	return s.Store.Update(ctx, func(tx *store.Tx) error {
		_, err := s.addDefaults(tx)
		return err
	})
}

// addDefaults makes the user admin and the default organization, unless they exist.
func (s *Tokens) addDefaults(tx *store.Tx) (access.User, error) {
	admin, err := tx.User(access.AdminID)
	if errors.Is(err, store.ErrNotFound) {
		admin = access.User{ID: access.AdminID, Name: access.AdminName, SiteAdmin: true, CreatedAt: s.Now()}
		err = tx.SaveUser(admin)
	}
	if err != nil {
		return admin, err
	}
	org := access.Organization{ID: ident.New("org"), Name: protocol.DefaultOrganization, CreatedAt: s.Now()}
	added, err := tx.AddOrganization(org)
	if added && err == nil {
		err = tx.AddTeamMember(access.Team{ID: access.OwnersTeamID(org.ID), OrgID: org.ID}, admin.ID, false)
	}
	return admin, err
}

var workerCaller = access.Caller{Kind: access.KindWorker, ID: "worker", Name: "worker"}

// LocalWorkerToken returns a worker's token that this process accepts for as long as it runs.
func (s *Tokens) LocalWorkerToken() string { return s.localToken }

// Authenticate returns whom a token belongs to, with all their rights. Package dispatch knows the tokens of runs.
func (s *Tokens) Authenticate(ctx context.Context, secret string) (access.Caller, error) {
	if subtle.ConstantTimeCompare([]byte(secret), []byte(s.localToken)) == 1 {
		return workerCaller, nil
	}
	if strings.HasPrefix(secret, WorkerTokenPrefix+"_") {
		return s.authenticateWorker(ctx, secret)
	}
	var token access.Token
	now := s.Now()
	caller, err := usecase.View(ctx, s.Env, func(tx *store.Tx) (c access.Caller, err error) {
		token, err = tx.TokenBySecret(secret)
		if err != nil {
			return c, err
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
	if token.ID != "" && now.Sub(token.LastUsedAt) >= lastUseStep {
		if err := s.Store.Update(ctx, func(tx *store.Tx) error {
			return tx.TouchToken(token.ID, now)
		}); err != nil && ctx.Err() == nil {
			// A database that takes no writes can still be read.
			s.Log.Warn("a token's use was not recorded", "token", token.ID, "error", err)
		}
	}
	return caller, nil
}

func tokenCaller(tx *store.Tx, token access.Token) (access.Caller, error) {
	switch token.Kind {
	case access.KindUser:
		return userCaller(tx, token.OwnerID)
	case access.KindTeam:
		team, err := tx.Team(token.OwnerID)
		if err != nil {
			return access.Caller{}, err
		}
		c := access.Caller{Kind: access.KindTeam, ID: team.ID, Name: "team:" + team.Name}
		err = tx.LoadRights(&c)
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
		return access.Caller{}, err
	}
	if user.Disabled {
		return access.Caller{}, fault.New(fault.Unauthenticated, "the user %s is disabled; ask a site admin", user.Name)
	}
	c := access.Caller{Kind: access.KindUser, ID: user.ID, Name: user.Name, SiteAdmin: user.SiteAdmin}
	err = tx.LoadRights(&c)
	return c, err
}

// syncGroups puts a user in the teams that their OIDC groups are mapped to, and takes them out of
// those that earlier groups had put them in.
func syncGroups(env *usecase.Env, tx *store.Tx, user access.User, groups []string) error {
	wanted, err := tx.TeamsForGroups(groups)
	if err != nil {
		return err
	}
	all, err := tx.TeamsOf(user.ID)
	if err != nil {
		return err
	}
	joined, err := tx.TeamsJoinedByOIDC(user.ID)
	if err != nil {
		return err
	}
	self := access.Caller{Kind: access.KindUser, ID: user.ID, Name: user.Name}
	for _, team := range without(wanted, all) {
		if err := tx.AddTeamMember(team, user.ID, true); err != nil {
			return err
		}
		if err := env.RecordAudit(
			tx, self, access.Scope{Org: team.OrgID}, "team.add-member", team.Name, user.Name+", by their OIDC groups",
		); err != nil {
			return err
		}
	}
	for _, team := range without(joined, wanted) {
		if err := tx.RemoveTeamMember(team, user.ID); err != nil {
			return err
		}
		if err := env.RecordAudit(
			tx, self, access.Scope{Org: team.OrgID}, "team.remove-member", team.Name,
			user.Name+", by their OIDC groups",
		); err != nil {
			return err
		}
	}
	return nil
}

func without(teams, others []access.Team) []access.Team {
	return slices.DeleteFunc(slices.Clone(teams), func(t access.Team) bool {
		return slices.ContainsFunc(others, func(other access.Team) bool { return other.ID == t.ID })
	})
}
