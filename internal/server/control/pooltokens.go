package control

import (
	"cmp"
	"context"
	"strings"
	"unicode"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/ident"
	"furrow/internal/core/pool"
	"furrow/internal/protocol"
	"furrow/internal/server/store"
)

const (
	workerTokenPrefix = "furrow_worker"
	// maxPoolTokens is how many tokens a pool may have.
	maxPoolTokens = 1000
	// maxWorkerText is the length of a token's description, and of a worker's name and version.
	maxWorkerText = 256
)

func checkWorkerText(what, text string) error {
	if len(text) > maxWorkerText || strings.ContainsFunc(text, unicode.IsControl) {
		return fault.New(fault.Invalid, "%s must be one line of at most %d bytes", what, maxWorkerText)
	}
	return nil
}

// authenticateWorker returns the worker whose token this is.
func (s *Service) authenticateWorker(ctx context.Context, secret string) (access.Caller, error) {
	t, err := glance(ctx, s, func(tx *store.Tx) (pool.Token, error) { return optional(tx.PoolTokenBySecret(secret)) })
	if err != nil || t.ID == "" {
		return access.Caller{}, cmp.Or(err, errWorkerToken)
	}
	return access.Caller{Kind: access.KindWorker, ID: t.ID, Name: "worker", TokenID: t.ID, Pool: t.PoolID}, nil
}

var errWorkerToken = fault.New(fault.Unauthenticated, "the worker's token is unknown, or has been revoked; make one with `furrow pool token create POOL`")

// CreateWorkerToken makes a token of the default pool.
func (s *Service) CreateWorkerToken(ctx context.Context, c access.Caller) (string, error) {
	if err := c.Require(access.Manage, access.Scope{}); err != nil {
		return "", err
	}
	var made protocol.PoolToken
	err := s.store.Update(ctx, func(tx *store.Tx) (err error) {
		made, err = s.issuePoolToken(tx, c, defaultPool(), "")
		return err
	})
	return made.Token, err
}

// CreatePoolToken makes a token that can claim and relay the pool's jobs, and nothing else.
// Those jobs carry their workspaces' secrets.
func (s *Service) CreatePoolToken(ctx context.Context, c access.Caller, ref PoolRef, req protocol.PoolTokenRequest) (made protocol.PoolToken, err error) {
	err = s.changePool(ctx, c, ref, func(tx *store.Tx, p *pool.Pool) (err error) {
		made, err = s.issuePoolToken(tx, c, p, req.Description)
		return err
	})
	return made, err
}

func (s *Service) issuePoolToken(tx *store.Tx, c access.Caller, p *pool.Pool, description string) (protocol.PoolToken, error) {
	t := pool.Token{ID: ident.New("at"), PoolID: p.ID, Description: description, CreatedBy: c.Name, CreatedByID: c.ID, CreatedAt: s.Now().UTC()}
	made := describePoolToken(t, nil)
	made.Token = ident.NewSecret(workerTokenPrefix)
	others, err := tx.PoolTokens(p.ID)
	if len(others) >= maxPoolTokens {
		err = fault.New(fault.Invalid, "a pool may have %d tokens; revoke some, or let workers share one", maxPoolTokens)
	}
	if err := cmp.Or(err, checkWorkerText("a token's description", description)); err != nil {
		return made, err
	}
	if err := tx.AddPoolToken(t, made.Token); err != nil {
		return made, err
	}
	return made, s.audit(tx, c, poolScope(p), "token.create", p.Name, "worker token "+t.ID)
}

func describePoolToken(t pool.Token, workers []pool.Worker) protocol.PoolToken {
	d := protocol.PoolToken{ID: t.ID, Description: t.Description, CreatedBy: t.CreatedBy, CreatedByID: t.CreatedByID, CreatedAt: t.CreatedAt}
	for _, w := range workers {
		if w.TokenID == t.ID && w.SeenAt.After(d.LastUsedAt) {
			d.LastUsedAt = w.SeenAt
		}
	}
	return d
}

// PoolTokens lists a pool's tokens, oldest first.
func (s *Service) PoolTokens(ctx context.Context, c access.Caller, ref PoolRef) ([]protocol.PoolToken, error) {
	return readPool(ctx, s, c, access.ManagePools, ref, func(tx *store.Tx, p *pool.Pool) ([]protocol.PoolToken, error) {
		workers, err := tx.Workers(p.ID, s.LeaseTime)
		if err != nil {
			return nil, err
		}
		tokens, err := tx.PoolTokens(p.ID)
		described := make([]protocol.PoolToken, len(tokens))
		for i, t := range tokens {
			described[i] = describePoolToken(t, workers)
		}
		return described, err
	})
}

// PoolToken reads a token of an organization's pool by its ID alone, and says which pool that is.
func (s *Service) PoolToken(ctx context.Context, c access.Caller, id string) (token protocol.PoolToken, ref PoolRef, err error) {
	token, err = view(ctx, s, func(tx *store.Tx) (protocol.PoolToken, error) {
		t, err := tx.PoolToken(id)
		if err == nil {
			ref.ID = t.PoolID
			_, err = ref.find(tx, c, access.ManagePools)
		}
		if fault.CodeOf(err) != "" {
			err = store.ErrNotFound
		}
		if err != nil {
			return protocol.PoolToken{}, named(err, "token %q", id)
		}
		workers, err := tx.Workers(t.PoolID, s.LeaseTime)
		return describePoolToken(t, workers), err
	})
	return token, ref, err
}

// RevokePoolToken ends a token at once. Its workers stop, and keep the spools of their applies
// for a start with another token.
func (s *Service) RevokePoolToken(ctx context.Context, c access.Caller, ref PoolRef, id string) error {
	return s.changePool(ctx, c, ref, func(tx *store.Tx, p *pool.Pool) error {
		t, err := tx.PoolToken(id)
		if err != nil || t.PoolID != p.ID {
			return named(cmp.Or(err, store.ErrNotFound), "token %q of pool %s", id, p.Name)
		}
		if err := tx.DeletePoolToken(id); err != nil {
			return err
		}
		return s.audit(tx, c, poolScope(p), "token.revoke", p.Name, "worker token "+id)
	})
}
